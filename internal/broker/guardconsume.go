package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/delivery/consume"
)

func (q queueGuard) Consume(ctx context.Context, handle api.Handler, options ...api.ConsumeOption) error {
	return consume.Queue(ctx, q, handle, options...)
}

func (q queueGuard) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	c := collection{buffer: options.Buffer}
	err := q.pull(ctx, options, c.expect, c.add)
	return c.deliveries, err
}

// pull judges each message too, since a queue keeps its backlog when its filters
// change. One that the client may not read goes back to its place unseen.
func (q queueGuard) pull(ctx context.Context, o api.PullOptions, expect func(int), deliver func(*DeliveryBatch)) error {
	if o.Filter != "" {
		if err := q.mayHave(ctx, o.Filter); err != nil {
			return err
		}
	}
	return q.screen(ctx, o.Wait > 0, deliver, func(ctx context.Context, deliver func(*DeliveryBatch)) error {
		return q.q.pull(ctx, o, expect, deliver)
	})
}

// screen runs a pull, and hands deliver what the client may read.
func (q queueGuard) screen(ctx context.Context, waits bool, deliver func(*DeliveryBatch), pull func(context.Context, func(*DeliveryBatch)) error) error {
	var withheld ReceiptList
	delivered := false
	err := q.g.during(ctx, waits, func() error { return q.checkConsume(ctx) }, func(ctx context.Context) error {
		return pull(ctx, func(p *DeliveryBatch) {
			if p.Starts.Count > 0 && !q.showsAll() {
				p.Starts = SharedRun{} // each of its messages has to be judged
			}
			if q.shows(ctx, &p.First.Record) {
				delivered = true
				deliver(p)
			} else {
				withheld.Add(p)
			}
		})
	})
	if len(withheld) == 0 {
		return err
	}
	anyway := context.WithoutCancel(ctx)
	_, _ = q.q.settle(anyway, Settlement{Verb: Release, Receipts: withheld.Expand()}, nil).Wait(anyway) // should it fail, their leases run out
	if delivered {
		return err
	}
	return cmp.Or[error](err, q.checkConsume(ctx), api.ErrForbidden.Withf(
		"the next message of queue %q matched a filter that the queue no longer has, and the subscribe rule refuses its topic: have an admin consume or purge it", q.q.name))
}

// shows reports whether the client may read one of the queue's messages: by
// its topic, or because it was sent to the queue by name or by an exchange.
func (q queueGuard) shows(ctx context.Context, r *api.Record) bool {
	rights, err := q.g.who.Rights()
	if err != nil {
		return false
	}
	if isForItsQueues(r) || rights.Reads(r.Topic) {
		return true
	}
	stored, err := q.g.n.b.inspector.Message(context.WithoutCancel(ctx), q.g.n.name, r.ID)
	return err == nil && stored.Queue == q.q.name
}

func (q queueGuard) showsAll() bool {
	rights, err := q.g.who.Rights()
	return err == nil && rights.ReadsAll()
}

func (q queueGuard) settle(ctx context.Context, s Settlement, session *Session) *Pending {
	err := q.checkConsume(ctx)
	if err == nil && len(s.Publish) > 0 {
		err = q.g.MayPublish(s.Publish...)
	}
	if err != nil {
		return &Pending{err: err}
	}
	if more := len(s.Publish) - len(s.Receipts); more > 0 {
		q.g.Pace(more) // a settle never waits, but the next publish pays for what it adds
	}
	pending := q.q.settle(ctx, s, session)
	pending.who = q.g.who
	return pending
}

func (q queueGuard) settleNow(ctx context.Context, s Settlement) error {
	_, err := q.settle(ctx, s, nil).Wait(ctx)
	return err
}

func (q queueGuard) Complete(ctx context.Context, receipts ...api.Receipt) error {
	return q.settleNow(ctx, Settlement{Verb: Complete, Receipts: receipts})
}

func (q queueGuard) CompleteAndPublish(ctx context.Context, receipts []api.Receipt, messages []api.Message) ([]api.PublishResult, error) {
	return q.settle(ctx, Settlement{Verb: Complete, Receipts: receipts, Publish: messages}, nil).Wait(ctx)
}

func (q queueGuard) Fail(ctx context.Context, failure api.Failure, receipts ...api.Receipt) error {
	return q.settleNow(ctx, Settlement{Verb: Fail, Receipts: receipts, Failure: failure})
}

func (q queueGuard) Release(ctx context.Context, receipts ...api.Receipt) error {
	return q.settleNow(ctx, Settlement{Verb: Release, Receipts: receipts})
}

func (q queueGuard) Extend(ctx context.Context, lease time.Duration, receipts ...api.Receipt) error {
	return q.settleNow(ctx, Settlement{Verb: Extend, Receipts: receipts, Lease: lease})
}

func (q queueGuard) Leave(ctx context.Context, consumer string) error {
	if err := q.checkConsume(ctx); err != nil {
		return err
	}
	return q.q.Leave(ctx, consumer)
}
