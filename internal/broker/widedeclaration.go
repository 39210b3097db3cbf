package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// An AMQP client of a wide namespace finds a queue in the slice that serves it. What it
// declares or deletes goes to the first, and what it counts is gathered from all.

// checkWideDeclaration refuses a queue that needs one shard to see all of its consumers.
func (b *Broker) checkWideDeclaration(d *machine.Declaration, config *api.QueueConfig) error {
	switch {
	case !b.Slice().IsWide():
		return nil
	case d.Owner != 0:
		return setting.ErrExclusiveWhenWide
	}
	return setting.CheckWideAMQPQueue(&api.AMQPDeclaration{AutoDelete: d.AutoDelete, Arguments: d.Arguments.Scalars()}, config, b.Slice().Width)
}

// ShardOfSlice returns that of one slice of the guard's wide namespace, and the slice's name.
func (g Guard) ShardOfSlice(index int) (id ShardID, name string) {
	name = slice.Slice{Index: index, Width: g.n.b.Slice().Width}.Name(g.n.name)
	id, _ = g.n.b.Locate(name)
	return id, name
}

func (g Guard) calleeOf(index int) Callee {
	id, _ := g.ShardOfSlice(index)
	return Callee{Shard: id}
}

// SlicesOf returns the index of each message's slice, or nil if this one takes them all, as it does those that may go to any.
func (g Guard) SlicesOf(ctx context.Context, messages []api.Message) (indexes []int) {
	own := g.n.b.Slice()
	_ = g.n.lookup(g.n.b.shard.Provisional(ctx), func(n machine.Namespace) error { // a publish meets the same refusal
		for i := range messages {
			index := slice.OfMessage(&messages[i], keyLevelOf(n, &messages[i]), own.Width)
			if index == slice.Any || index == own.Index {
				continue
			}
			if indexes == nil {
				indexes = slices.Repeat([]int{own.Index}, len(messages))
			}
			indexes[i] = index
		}
		return nil
	})
	return indexes
}

func keyLevelOf(n machine.Namespace, m *api.Message) int {
	if m.Key != nil || m.Queue != "" {
		return 0
	}
	first, _, _ := strings.Cut(m.Topic, "/")
	return n.KeyLevel(first)
}

// AwaitDefinitions returns once every slice has those that any has. It is for a client that finds its change made already.
func (g Guard) AwaitDefinitions(ctx context.Context) error {
	if !g.IsWide() {
		return nil
	}
	return failure(callAwaitDefinitions.in(ctx, g.calleeOf(0), g, nothing{}))
}

var callAwaitDefinitions = declareCall("await definitions", func(ctx context.Context, g Guard, _ nothing) (nothing, error) {
	return nothing{}, g.n.b.awaitDefinitions(ctx)
})

// declaredQueue travels between nodes. JSON would change the table if that were text.
type declaredQueue struct {
	Name      string
	Config    api.QueueConfig
	Durable   bool
	Arguments []byte
}

// DeclareWideQueue is [Guard.DeclareQueue] for a guard that [Guard.IsWide].
func (g Guard) DeclareWideQueue(ctx context.Context, name string, config api.QueueConfig, d machine.Declaration) error {
	_, invalid := g.n.b.resolveQueue(config, g.n.b.options.QueueDefaults)
	if err := cmp.Or(checkAMQPName("queue", name), g.n.b.checkWideDeclaration(&d, &config), invalid); err != nil {
		return err
	}
	return failure(callDeclareQueue.in(ctx, g.calleeOf(0), g, declaredQueue{name, config, d.Durable, []byte(d.Arguments)}))
}

var callDeclareQueue = declareCall("declare queue", func(ctx context.Context, g Guard, q declaredQueue) (nothing, error) {
	_, err := g.DeclareQueue(ctx, q.Name, q.Config, machine.Declaration{Durable: q.Durable, Arguments: amqpform.Table(q.Arguments)})
	if errors.Is(err, api.ErrExists) { // so its caller will look for it in its own slice
		err = cmp.Or(g.n.b.awaitDefinitions(ctx), err)
	}
	return nothing{}, err
})

// SliceOfFound is what one slice has of a [FoundQueue]. It is zero for one that lacks the queue, or has not answered.
type SliceOfFound struct {
	ID        QueueID
	Pending   int64
	Consumers int
}

// Gather makes the counts of a wide namespace's queue those of all its slices. If it fails, they are of those that have answered.
func (f *FoundQueue) Gather(ctx context.Context) error {
	g := f.guard.g
	if !g.IsWide() {
		return nil
	}
	own := g.n.b.Slice()
	f.Slices = make([]SliceOfFound, own.Width)
	errs := make([]error, own.Width)
	var calls sync.WaitGroup
	for i := range f.Slices {
		if i == own.Index {
			f.Slices[i] = SliceOfFound{f.ID, f.Pending, f.Consumers}
			continue
		}
		calls.Go(func() { f.Slices[i], errs[i] = callFindQueue.in(ctx, g.calleeOf(i), g, f.Name) })
	}
	calls.Wait()
	f.Pending, f.Consumers = 0, 0
	for _, s := range f.Slices {
		f.Pending, f.Consumers = f.Pending+s.Pending, f.Consumers+s.Consumers
	}
	return cmp.Or(errs...)
}

var callFindQueue = declareCall("find queue", func(ctx context.Context, g Guard, name string) (SliceOfFound, error) {
	f, err := g.FindQueue(ctx, name)
	if errors.Is(err, api.ErrNotFound) { // its creation or deletion is under way
		return SliceOfFound{}, nil
	} else if err != nil {
		return SliceOfFound{}, err
	}
	return SliceOfFound{f.ID, f.Pending, f.Consumers}, nil
})

// droppedQueue has its id in the first slice, so that a call which is repeated spares a new one.
type droppedQueue struct {
	Name string
	ID   QueueID
}

// dropEverywhere follows [FoundQueue.Gather], and counts what that has found in the other slices.
func (f *FoundQueue) dropEverywhere(ctx context.Context) (int64, error) {
	g, first := f.guard.g, f.Slices[0]
	count, err := callDropQueue.in(ctx, g.calleeOf(0), g, droppedQueue{f.Name, first.ID})
	if err != nil {
		return 0, err
	}
	return f.Pending - first.Pending + count, nil
}

var callDropQueue = declareCall("drop queue", func(ctx context.Context, g Guard, q droppedQueue) (int64, error) {
	f, err := g.FindQueue(ctx, q.Name)
	if err != nil {
		return 0, err
	}
	if f.ID != q.ID {
		return 0, machine.NoQueue(q.Name)
	}
	return f.drop(ctx, false)
})
