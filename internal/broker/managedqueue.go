package broker

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
)

// ManagedQueue is one that a protocol keeps for a client. The client goes by its rights to
// the messages, and needs none to the queue.
type ManagedQueue struct{ guard queueGuard }

// Managed returns one, which need not exist.
func (g Guard) Managed(name string) ManagedQueue { return ManagedQueue{g.queue(name)} }

// Name is that of the queue.
func (q ManagedQueue) Name() machine.QueueName { return q.guard.q.fullName() }

// Shows reports whether the client may read one of its messages.
func (q ManagedQueue) Shows(r *api.Record) bool { return q.guard.shows(context.Background(), r) }

// Settle proposes a settlement that publishes nothing.
func (q ManagedQueue) Settle(s Settlement) *Pending {
	s.Publish = nil
	return q.guard.q.settle(context.Background(), s, nil)
}

// Move completes deliveries and publishes copies of them, each as its first publisher, in one step.
func (q ManagedQueue) Move(ctx context.Context, receipts []api.Receipt, copies []api.Message, users []string) error {
	_, err := q.guard.q.settle(ctx, Settlement{Verb: Complete, Receipts: receipts, Publish: copies, users: users}, nil).Wait(ctx)
	return err
}
