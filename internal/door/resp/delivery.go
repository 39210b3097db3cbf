package resp

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

func (c *conn) pull(a *arguments) error {
	namespace, queue, options := a.string(), a.string(), document[jsonform.PullOptions](a).API()
	err := a.finish()
	if err != nil {
		return err
	}
	if c.session.Namespace(namespace).IsWide() {
		return c.pullAcross(namespace, queue, options)
	}
	var deliveries deliveryWriter
	if c.packing == wire.Packing {
		deliveries.pieces = &c.server.pieces
	}
	gone := c.waiting(options.Wait, func(ctx context.Context) {
		deliveries.RecordBatch = c.reply().BeginDeliveries(c.packing)
		err = c.session.Pull(ctx, namespace, queue, options, deliveries.add)
	})
	if err == nil && !gone {
		deliveries.End()
		return nil
	}
	deliveries.Discard()
	if len(deliveries.receipts) > 0 {
		// Nobody will see these. Should the release fail, their leases run out.
		release := broker.Settlement{Verb: broker.Release, Receipts: deliveries.receipts.Expand()}
		_, _ = c.session.Settle(c.ctx(), namespace, queue, release).Wait(c.ctx())
	}
	if gone {
		return errCutShort
	}
	return err
}

// pullAcross is pull for a client that leaves the slices of a wide namespace to the broker.
func (c *conn) pullAcross(namespace, queue string, options api.PullOptions) (err error) {
	var deliveries []api.Delivery
	gone := c.waiting(options.Wait, func(ctx context.Context) { deliveries, err = c.session.PullAcross(ctx, namespace, queue, options) })
	if gone {
		release := broker.Settlement{Verb: broker.Release}
		for i := range deliveries {
			release.Receipts = append(release.Receipts, deliveries[i].Receipt)
		}
		_, _ = c.session.Settle(c.ctx(), namespace, queue, release).Wait(c.ctx()) // should it fail, their leases run out
		return errCutShort
	}
	if err != nil {
		return err
	}
	batch := c.reply().BeginDeliveries(0)
	for i := range deliveries {
		batch.AddDelivery(&deliveries[i])
	}
	batch.End()
	return nil
}

func (c *conn) await(a *arguments) error {
	g, queue, consumer, wait := c.session.Namespace(a.string()), a.string(), a.string(), a.duration()
	err := a.finish()
	if err != nil {
		return err
	}
	if g.IsWide() {
		return slice.Refuse("FL.AWAIT on all of it", "that watches one shard", "name a slice, or let FL.PULL wait")
	}
	q := g.SliceOfQueue(queue)
	var ready bool
	c.waiting(wait, func(ctx context.Context) { ready, err = q.Await(ctx, consumer, wait) })
	if err != nil {
		return err
	}
	if ready {
		c.reply().Int(1)
	} else {
		c.reply().Int(0)
	}
	return nil
}

func (c *conn) bindConsumer(a *arguments) error {
	return c.ok(c.session.Bind(a.string(), a.string(), a.string()))
}

func (c *conn) unbindConsumer(a *arguments) error {
	c.session.Unbind(a.string(), a.string(), a.string())
	return c.ok(nil)
}

func settle(verb broker.Verb) func(*conn, *arguments) error {
	return func(c *conn, a *arguments) error {
		s := newScratch()
		defer s.recycle()
		namespace, queue := a.string(), a.string()
		a.receipts(s)
		settlement, size, write := broker.Settlement{Verb: verb, Receipts: s.receipts}, 0, answerOK
		switch {
		case verb == broker.Complete && a.option("PUBLISH"):
			size = a.messages(s)
			settlement.Publish, write = s.messages, (*wire.Writer).Results
		case verb == broker.Fail:
			settlement.Failure = a.failure()
			size = len(settlement.Failure.Error)
		case verb == broker.Extend:
			settlement.Lease = a.duration()
		}
		if err := a.finish(); err != nil {
			return err
		}
		c.replyWhenApplied(c.session.Settle(c.ctx(), namespace, queue, settlement), size+s.weight(), write)
		return nil
	}
}

func (a *arguments) failure() api.Failure {
	failure := api.Failure{Error: a.string()}
	for {
		switch {
		case a.option("FINAL"):
			failure.Final = true
		case a.option("RETRY_AFTER"):
			if !a.more() {
				a.fail("RETRY_AFTER lacks its duration")
			}
			failure.RetryAfter = a.duration()
		default:
			return failure
		}
	}
}

func answerOK(w *wire.Writer, _ []api.PublishResult) { w.Status("OK") }
