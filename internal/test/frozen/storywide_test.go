package frozen

import (
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/shard"
)

// addWide passes definitions and a result through the outboxes of two slices.
func (s *story) addWide() {
	ok(s.CreateNamespace(ctx, "wide", api.Placement{Shards: 2}))
	n, parts := s.Namespace("wide"), s.slices()
	q := must(n.CreateQueue(ctx, "q", api.QueueConfig{}))
	ok(q.Alter(ctx, func(c *api.QueueConfig) error { c.Filters = []string{"wide"}; return nil }))
	var keys [2][]byte
	for i := byte(0); keys[0] == nil || keys[1] == nil; i++ {
		keys[slice.OfKey([]byte{i}, 2)] = []byte{i}
	}
	must(n.Publish(ctx, api.Message{Topic: "wide", Key: keys[0], Value: []byte("job")}))
	must(q.CompleteAndPublish(ctx, take(q, 1), []api.Message{{Topic: "wide", Key: keys[1], Value: []byte("from another slice")}}))
	synctest.Wait()

	var foreign machine.Span
	must(n.CreateTopic(ctx, "log", api.TopicConfig{Partitions: 2}))
	must(n.Publish(ctx, api.Message{Topic: "log", Key: keys[1], Value: []byte("in the second slice")}))
	ok(parts[0].Shard().Lookup(ctx, func(c machine.Catalog) error {
		foreign = machine.Span{Source: must(c.Namespace("wide").Topic("log")).Source(1), End: 1}
		return nil
	}))
	ok(parts[0].Shard().Do(ctx, &machine.NoteSpansOp{Spans: []machine.Span{foreign}}))

	// Between slices that agree, these change nothing.
	var definitions machine.Definitions
	ok(parts[0].Shard().Read(ctx, func(v shard.View) error {
		definitions = v.Definitions("wide")
		return nil
	}))
	ok(parts[0].Shard().Do(ctx, &machine.AdoptOp{From: 1, Offer: definitions}))
	ok(parts[1].Shard().Do(ctx, &machine.AlignOp{To: definitions}))
}

func (s *story) slices() (parts []*broker.Broker) {
	for _, id := range s.core.Placement().ShardsOf("wide") {
		parts = append(parts, must(s.core.Local(id)))
	}
	return parts
}

// journals returns the entries that shard 0 and the slices have since their checkpoints.
func (s *story) journals() [][]byte {
	_, all, err := s.core.Shard().Entries(s.checkpointed + 1)
	ok(err)
	for _, part := range s.slices() {
		_, own, err := part.Shard().Entries(1)
		ok(err)
		all = append(all, own...)
	}
	return all
}
