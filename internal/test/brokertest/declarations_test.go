package brokertest

import (
	"strings"
	"testing"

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
