package resp

import (
	"context"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

var pullCommands = []command{
	{usage: "FL.PULL namespace queue [options]", run: (*conn).pull},
	{usage: "FL.TIE namespace queue consumer", run: (*conn).tie, pipelined: true},
	{usage: "FL.UNTIE namespace queue consumer", run: (*conn).untie, pipelined: true},
}

func (c *conn) pull(a *arguments) error {
	namespace, queue, options := a.string(), a.string(), document[jsonform.PullOptions](a).API()
	err := a.finish()
	if err != nil {
		return err
	}
	s := newScratch()
	defer s.recycle()
	var deliveries wire.RecordBatch
	gone := c.waiting(options.Wait, func(ctx context.Context) {
		deliveries = c.reply().BeginRecords()
		err = c.session.Pull(ctx, namespace, queue, options, func(p *broker.DeliveryBatch) {
			deliveries.AddDelivery(&p.First)
			for place := 1; place < p.Count; place++ {
				deliveries.AddNext(p.KeyValue(place))
			}
			s.receipts = p.AppendReceipts(s.receipts)
		})
	})
	if err == nil && !gone {
		deliveries.End()
		return nil
	}
	deliveries.Discard()
	if len(s.receipts) > 0 {
		// Nobody will see these. Should the release fail, their leases run out.
		release := broker.Settlement{Verb: broker.Release, Receipts: s.receipts}
		_, _ = c.session.Settle(c.ctx(), namespace, queue, release).Wait(c.ctx())
	}
	if gone {
		return errCutShort
	}
	return err
}

func (c *conn) tie(a *arguments) error {
	return c.ok(c.session.Bind(a.string(), a.string(), a.string()))
}

func (c *conn) untie(a *arguments) error {
	c.session.Unbind(a.string(), a.string(), a.string())
	return c.ok(nil)
}
