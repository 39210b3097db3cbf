package brokertest

import (
	"fmt"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func (b *rig) retain(topics ...string) {
	messages := make([]api.Message, len(topics))
	for i, topic := range topics {
		messages[i] = api.Message{Topic: topic, Value: []byte(topic), Retain: true}
	}
	must(b.PublishBatch(ctx, messages))
}

func (b *rig) retained(options api.RetainedOptions) (all []api.Record) {
	for more := true; more; more = options.Cursor != "" {
		page := must(b.Retained(ctx, options))
		all, options.Cursor = append(all, page.Messages...), page.NextCursor
	}
	return all
}

func TestRetainedMessagesAreListedByAnyFilterInPages(t *testing.T) {
	each(t, func(b *rig) {
		b.retain("b", "a/x/1", "a", "ab/x", "a/y", "a/x", "a/#", "$sys/x")
		for options, want := range map[api.RetainedOptions]string{
			{}: "a a/# a/x a/x/1 a/y ab/x b", {Filter: "a/>"}: "a/# a/x a/x/1 a/y", {Filter: "+/x"}: "a/x ab/x", {Filter: "a*/x*"}: "a/x ab/x",
			{Filter: "$sys/#"}: "$sys/x", {Filter: "a/x*", Syntax: api.SyntaxPrefix}: "a/x a/x/1", {Filter: "a/#", Syntax: api.SyntaxExact}: "a/#", {Filter: "c"}: "",
		} {
			for _, options.Limit = range []int{0, 1} {
				b.want(fmt.Sprint(options), values(b.retained(options)), want)
			}
		}
		b.refused(errorOf(b.Retained(ctx, api.RetainedOptions{Filter: "a/#/b"})), api.ErrInvalid, "last level")
		b.refused(errorOf(b.Retained(ctx, api.RetainedOptions{Cursor: "?"})), api.ErrInvalid, "cursor")
	})
}

func TestDeletingRetainedMessagesPublishesNothing(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topics := numbers(1200)
		for i := range topics {
			topics[i] = "rooms/" + topics[i]
		}
		b.retain(append(topics, "hall")...)
		q := b.queue("q", api.QueueConfig{Filters: []string{"#"}})
		b.refused(errorOf(b.DeleteRetained(ctx, api.DeleteRetainedOptions{})), api.ErrInvalid, "filter")
		for _, dryRun := range []bool{true, false} {
			b.want("count", must(b.DeleteRetained(ctx, api.DeleteRetainedOptions{Filter: "rooms/*", DryRun: dryRun})), int64(1200))
		}
		b.restart(0)
		b.want("left", values(b.retained(api.RetainedOptions{})), "hall")
		q.takeAll("")
	})
}
