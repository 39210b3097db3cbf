package broker

import (
	"cmp"
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/shard"
)

// QueueID stands for one queue, and for none that is given its name later.
type QueueID = queue.ID

// FoundQueue is a queue as an AMQP client finds it.
type FoundQueue struct {
	ID     QueueID
	Name   string
	Config api.QueueConfig
	// Declaration is nil if the queue was made through another door.
	Declaration *machine.Declaration
	// Pending counts its messages that wait, and Consumers the standing ones.
	Pending   int64
	Consumers int
	// Slices is nil until [FoundQueue.Gather] has looked at those of a wide namespace.
	Slices []SliceOfFound

	guard queueGuard
	queue machine.Queue
}

// FindQueue looks at one that the client may consume.
func (g Guard) FindQueue(ctx context.Context, name string) (*FoundQueue, error) {
	if err := g.MayConsume(ctx, name); err != nil {
		return nil, err
	}
	f := new(FoundQueue)
	return f, g.n.view(ctx, func(v shard.View, n machine.Namespace) error {
		q, err := n.Queue(name)
		if err == nil {
			*f = FoundQueue{ID: q.ID(), Name: q.Name(), Config: q.Config(), Declaration: q.Declaration(), guard: g.queue(q.Name()), queue: q}
			f.Consumers, f.Pending = v.Demand(q)
		}
		return err
	})
}

// DeclareQueue makes one, or fails with [api.ErrExists]. Its dead letters may go to a queue that does not exist yet.
func (g Guard) DeclareQueue(ctx context.Context, name string, config api.QueueConfig, d machine.Declaration) (*FoundQueue, error) {
	judged, target := config, config.DeadLetter.Queue
	if target != "" && g.n.mayWrite() == nil {
		judged.DeadLetter = api.DeadLetter{}
	}
	ref, err := g.n.ref()
	if err := cmp.Or(g.mayConfigure(ctx, name, &judged), g.MayPublish(api.Message{Queue: target}), err, checkAMQPName("queue", name), g.n.b.checkWideDeclaration(&d, &config)); err != nil {
		return nil, err
	}
	config, err = g.n.b.resolveQueue(config, g.n.b.options.QueueDefaults)
	if err != nil {
		return nil, err
	}
	name, d.Arguments = strings.Clone(name), amqpform.Table(strings.Clone(string(d.Arguments)))
	ctx = g.queue(name).q.auditSettings(ctx, "queue.create", g.n.b.options.QueueDefaults, config)
	result, err := g.n.b.define(ctx, &machine.DeclareQueueOp{CreateQueueOp: machine.CreateQueueOp{Namespace: ref, Name: name, Config: config, Creator: g.creator()}, Declaration: d})
	if err != nil {
		return nil, err
	}
	return &FoundQueue{ID: QueueID(result.Number), Name: name, Config: config, Declaration: &d, guard: g.queue(name), queue: result.Queue}, nil
}

// locked runs use on the queue, unless it has been deleted.
func (f *FoundQueue) locked(use func(shard.View) error) error {
	s := f.guard.q.b.shard
	return s.Read(s.Provisional(context.Background()), func(v shard.View) error {
		if f.queue.Deleted() {
			return machine.NoQueue(f.Name)
		}
		return use(v)
	})
}

// NoteUse starts the queue's expires_after anew.
func (f *FoundQueue) NoteUse() {
	if f.Config.ExpiresAfter > 0 {
		_ = f.locked(func(v shard.View) error { // one that has gone cannot expire
			v.NoteUse(f.queue)
			return nil
		})
	}
}

// Purge removes the pending messages, and counts them.
func (f *FoundQueue) Purge(ctx context.Context) (int64, error) {
	pending := api.PurgeOptions{All: true, State: api.StatePending}
	if g := f.guard.g; g.IsWide() {
		return g.widened().QueueNamed(f.Name).Purge(ctx, pending)
	}
	return f.guard.Purge(ctx, pending)
}

// Drop deletes the queue, and returns how many pending messages it had. It follows [FoundQueue.Gather].
func (f *FoundQueue) Drop(ctx context.Context, ifEmpty bool) (int64, error) {
	if err := f.guard.q.b.checkCondition(ifEmpty, nil); err != nil {
		return 0, err
	}
	if f.guard.g.IsWide() {
		return f.dropEverywhere(ctx)
	}
	return f.drop(ctx, ifEmpty)
}

func (f *FoundQueue) drop(ctx context.Context, ifEmpty bool) (int64, error) {
	if err := f.guard.check(ctx); err != nil {
		return 0, err
	}
	ctx = f.guard.q.audit(ctx, "queue.delete", f.Name, "")
	result, err := f.guard.q.b.define(ctx, &machine.DropQueueOp{Queue: f.ID, IfEmpty: ifEmpty})
	if err != nil {
		return 0, err
	}
	return result.Number, nil
}

// DropLater proposes to delete the queue, whatever the client's rights have become.
// It returns nil if the queue has gone.
func (f *FoundQueue) DropLater() (deletion *Pending) {
	_ = f.locked(func(v shard.View) error {
		deletion = f.dropIn(v)
		return nil
	})
	return deletion
}

func (f *FoundQueue) dropIn(v shard.View) *Pending {
	return Proposed(f.guard.q.b.shard.ProposeCostly(&machine.DropQueueOp{Queue: f.ID}, v.Of(f.queue).DeletionCost()))
}

// Exists reports whether the queue has not been deleted.
func (f *FoundQueue) Exists() bool { return f.locked(func(shard.View) error { return nil }) == nil }
