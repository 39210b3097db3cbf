package frozen

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// addShards leaves one shard with a message. It deletes none, which would wait for the checkpoints that are held back.
func (s *story) addShards() {
	ok(s.CreateNamespace(ctx, "created", api.Placement{}))
	ok(s.CreateNamespace(ctx, "apart", api.Placement{Shards: 1, Replicas: 5}))
	must(s.Namespace("apart").CreateQueue(ctx, "q", api.QueueConfig{}))
	must(s.Namespace("apart").Publish(ctx, api.Message{Queue: "q", Value: []byte("in a shard")}))

	// Only a node's copy takes this operation. Shard 0 journals it, and finds it stale.
	var whole *machine.CopyControlOp
	ok(s.core.Shard().Read(ctx, func(v shard.View) error {
		whole = v.Control().Since(machine.Control{})
		return nil
	}))
	if err := s.core.Shard().Do(ctx, whole); !machine.IsStale(err) {
		panic(err)
	}
}
