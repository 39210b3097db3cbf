package brokertest

import (
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func queuesOf(owner string, names ...string) api.Definitions {
	d := api.Definitions{Owner: owner}
	for _, name := range names {
		d.Queues = append(d.Queues, api.QueueDefinition{Name: name, QueueConfig: api.QueueConfig{Filters: []string{name}}})
	}
	return d
}

func (b *rig) apply(d api.Definitions, options api.ApplyOptions, changes ...string) api.Plan {
	if options.Prune && !options.DryRun && b.target.shards > 1 { // where the deletion of what is empty must be confirmed too
		for _, lost := range must(b.Declarations().Apply(ctx, d, api.ApplyOptions{Prune: true, DryRun: true})).Losses {
			if strings.Contains(lost.Detail, "arrives meanwhile") {
				options.ConfirmDiscard = append(options.ConfirmDiscard, lost.ID)
			}
		}
	}
	plan := must(b.Declarations().Apply(ctx, d, options))
	b.want("changes", strings.Join(plan.Changes, "\n"), strings.Join(changes, "\n"))
	return plan
}

func TestApplyPrunesOnlyWhatItsOwnerHasMade(t *testing.T) {
	eachDurable(t, func(b *rig) {
		prune := api.ApplyOptions{Prune: true}
		b.queue("found", api.QueueConfig{Filters: []string{"found"}})
		b.apply(queuesOf("shop", "found", "own", "shared"), prune, `queue "own" is created`, `queue "shared" is created`)
		b.apply(queuesOf("bank", "shared", "theirs"), prune, `queue "theirs" is created`)
		b.send("own", "a")
		b.restart(0)

		kept := b.apply(queuesOf("shop"), api.ApplyOptions{})
		b.mentions(strings.Join(kept.Warnings, "\n"), "did not make it", "until it is pruned", `owner "bank" lists it`)
		b.refused(errorOf(b.Declarations().Apply(ctx, queuesOf("shop"), prune)), api.ErrNotEmpty, "1 unfinished message")
		plan := b.apply(queuesOf("shop"), api.ApplyOptions{Prune: true, DryRun: true}, `queue "own" is deleted`)
		b.apply(queuesOf("shop"), api.ApplyOptions{Prune: true, ConfirmDiscard: []string{plan.Losses[0].ID}}, `queue "own" is deleted`)
		b.apply(queuesOf("shop"), prune)
		b.apply(queuesOf("bank", "theirs"), prune, `queue "shared" is deleted`)
		b.want("queues", len(must(b.Queues(ctx, api.Page{}))), 2)
	})
}

func TestAnExportAppliesOnceItHasItsSecrets(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("hooks", api.QueueConfig{Push: api.Push{URL: "http://127.0.0.1:1/", Secret: "hush"}})
		d := must(b.Declarations().Export(ctx, api.ExportOptions{}))
		b.want("push", d.Queues[0].Push, api.Push{URL: "http://127.0.0.1:1/", Secret: "${PUSH_SECRET_HOOKS}"})
		b.refused(errorOf(b.Declarations().Apply(ctx, d, api.ApplyOptions{})), api.ErrInvalid, "stands for a secret")
		d.Queues[0].Push.Secret = "hush"
		b.apply(d, api.ApplyOptions{})
		d.Queues[0].Push.Secret = "other"
		b.apply(d, api.ApplyOptions{}, `queue "hooks": push.secret changes`)
	})
}

// oneOfEach has an object of each kind, of which none has messages.
func oneOfEach(owner string) api.Definitions {
	d := queuesOf(owner, "q")
	d.Namespaces = []api.NamespaceDefinition{{Name: "n"}}
	d.Topics = []api.TopicDefinition{{Name: "t"}}
	d.Exchanges = []api.ExchangeDefinition{{Name: "x", Bindings: []api.Binding{{Queue: "q", Arguments: api.Arguments{"id": int64(1<<53 + 1)}}}}}
	d.Schedules = []api.ScheduleDefinition{{Name: "s", ScheduleConfig: api.ScheduleConfig{Cron: "@every 1m", Message: api.Message{Topic: "tick"}}}}
	d.Schemas = []api.SchemaDefinition{{Name: "j", Versions: []api.VersionDefinition{{SchemaSource: api.SchemaSource{Schema: "{}"}}}}}
	return d
}

func TestApplyPrunesNoLaterObjectOfTheSameName(t *testing.T) {
	eachDurable(t, func(b *rig) {
		toPrune := func() string {
			return strings.Join(must(b.Declarations().Apply(ctx, api.Definitions{Owner: "shop"}, api.ApplyOptions{Prune: true, DryRun: true})).Changes, "\n")
		}
		must(b.Declarations().Apply(ctx, oneOfEach("shop"), api.ApplyOptions{}))
		pass(2 * time.Minute) // in which the schedule is written again
		b.restart(0)
		b.want("its own", strings.Count(toPrune(), "is deleted"), 7)
		b.mentions(toPrune(), "9007199254740993")

		check(b.DeleteNamespace(ctx, "n"))
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		check(b.Exchanges().Delete(ctx, "x", api.DeleteExchangeOptions{}))
		check(b.Schedules().Delete(ctx, "s"))
		must(b.Schemas().DeleteSubject(ctx, "j"))
		must(b.Declarations().Apply(ctx, oneOfEach(""), api.ApplyOptions{}))
		b.want("another apply's", toPrune(), "")
	})
}

func TestApplyPrunesNothingThatWasMadeAgainByHand(t *testing.T) {
	eachDurable(t, func(b *rig) {
		d := oneOfEach("shop")
		must(b.Declarations().Apply(ctx, d, api.ApplyOptions{}))
		check(b.DeleteNamespace(ctx, "n"))
		check(b.Namespace("n").SetQuotas(ctx, api.Quotas{}))
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		b.topic("t", api.TopicConfig{})
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		b.queue("q", api.QueueConfig{})
		check(b.Exchanges().Delete(ctx, "x", api.DeleteExchangeOptions{}))
		check(b.Exchanges().Ensure(ctx, "x", api.ExchangeConfig{}))
		check(b.Exchanges().Bind(ctx, "x", d.Exchanges[0].Bindings[0]))
		check(b.Schedules().Delete(ctx, "s"))
		b.schedule("s", "@every 1h", "")
		must(b.Schemas().DeleteSubject(ctx, "j"))
		must(b.Schemas().Register(ctx, "j", "{}"))
		b.restart(0)
		plan := b.apply(api.Definitions{Owner: "shop"}, api.ApplyOptions{Prune: true})
		b.want("kept", strings.Count(strings.Join(plan.Warnings, "\n"), "did not make it"), 7)
	})
}

func TestAnExportKeepsWhatSchemasReferTo(t *testing.T) {
	each(t, func(b *rig) {
		schemas := b.Schemas()
		register := func(subject, text string, references ...api.SchemaReference) {
			must(schemas.RegisterSource(ctx, subject, api.SchemaSource{Schema: text, References: references}))
		}
		for _, title := range []string{"one", "two", "three"} {
			register("money", `{"title":"`+title+`"}`)
		}
		register("refund", `{"$ref":"m"}`, api.SchemaReference{Name: "m", Subject: "money", Version: 2})
		register("money", `{"title":"four"}`, api.SchemaReference{Name: "r", Subject: "refund", Version: 1})
		check(schemas.DeleteVersion(ctx, "money", 1))
		d := must(b.Declarations().Export(ctx, api.ExportOptions{}))
		b.apply(d, api.ApplyOptions{})

		for i := range d.Schemas {
			d.Schemas[i].Namespace = "copy"
		}
		b.apply(d, api.ApplyOptions{}, `schema "copy/refund" is created`, `schema "copy/money" is created`)
		b.want("versions", must(b.Namespace("copy").Schemas().Versions(ctx, "money")), []int{2, 3, 4})
		b.want("the copy", must(b.Declarations().Export(ctx, api.ExportOptions{Namespace: "copy"})).Schemas, d.Schemas)

		d.Schemas[1].Versions[0].Version = 1
		b.refused(errorOf(b.Declarations().Apply(ctx, d, api.ApplyOptions{})), api.ErrInvalid, "as version 2, and not 1")
	})
}
