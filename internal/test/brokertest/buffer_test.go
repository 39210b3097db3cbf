package brokertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestPullsShareABufferButNotTheirStrings(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{Partitions: 1})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t/#"}})
		must(b.PublishBatch(ctx, []api.Message{
			{Topic: "t/a", Key: []byte("k"), Value: []byte("1"), Headers: api.Headers{{Key: "h", Value: "v"}}},
			{Topic: "t/a", Value: []byte("2")},
			{Topic: "t/b", Value: []byte("3")},
			{Topic: "t/b", Key: []byte("l"), Value: []byte("4")},
		}))
		options := api.PullOptions{Limit: 2, Buffer: new(api.PullBuffer)}
		first := must(q.Queue.Pull(ctx, options))
		kept := first[0]
		second := must(q.Queue.Pull(ctx, options))
		b.want("the memory is used again", &first[0] == &second[0], true)
		b.want("what was kept", fmt.Sprint(kept.Topic, kept.Headers), "t/a[{h v}]")
		for i, want := range []string{`t/b "" "3" []`, `t/b "l" "4" []`} {
			b.want("a delivery", fmt.Sprintf("%s %q %q %v", second[i].Topic, second[i].Key, second[i].Value, second[i].Headers), want)
		}
		check(q.Queue.Complete(ctx, kept.Receipt, second[0].Receipt, second[1].Receipt))
		b.want("what is left", len(must(q.Queue.Pull(ctx, options))), 0)
	})
}

func TestNeighboursInAPullKeepWhatSetsThemApart(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t/#"}})
		var messages []api.Message
		for _, m := range []api.Message{
			{Topic: "t/a"}, {Topic: "t/b"}, {Topic: "t/b", From: "me"}, {Topic: "t/b", From: "me", Headers: api.Headers{{Key: "h"}}},
			{Topic: "t/b", From: "me"}, {Topic: "t/b", From: "me", Timestamp: time.Unix(5, 0)}, {Topic: "t/b", From: "me", Key: []byte{}},
		} {
			for range 2 {
				m.Value = fmt.Appendf(nil, "value %02d", len(messages))
				messages = append(messages, m)
			}
		}
		must(b.PublishBatch(ctx, messages))
		var pulled []api.Record
		for _, d := range must(q.Queue.Pull(ctx, api.PullOptions{Limit: 100})) {
			pulled = append(pulled, d.Record)
			check(q.Queue.Complete(ctx, d.Receipt))
		}
		b.want("pulled as logged", fmt.Sprint(pulled), fmt.Sprint(must(topic.Read(ctx, api.ReadOptions{Limit: 100})).Messages))
		b.want("completed", q.info().Counts.Completed, int64(len(messages)))
	})
}
