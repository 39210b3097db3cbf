package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
)

type (
	// DeliveryBatch is neighbouring messages of a pull.
	DeliveryBatch = shard.DeliveryBatch
	// SharedRun stands for messages that other queues have too.
	SharedRun = shard.SharedRun
	// ReceiptList gathers the receipts of batches.
	ReceiptList = shard.ReceiptList
)

// pull leases messages, tells expect how many to make room for, and hands them to deliver.
func (q queueHandle) pull(ctx context.Context, o api.PullOptions, expect func(int), deliver func(*DeliveryBatch)) error {
	limit, err := resolveLimit(o.Limit, 1)
	switch {
	case err != nil:
	case o.Wait < 0:
		err = api.ErrInvalid.Withf("wait cannot be %v: it must not be negative", o.Wait)
	case o.Consumer != "":
		err = q.b.checkName("consumer", o.Consumer)
	}
	if err == nil && o.Filter != "" {
		err = q.pointEndpoint(ctx, strings.Clone(o.Filter))
	}
	if err != nil {
		return err
	}
	err = q.b.shard.Pull(ctx, shard.Pull{Namespace: q.namespace.name, Queue: q.name, Consumer: o.Consumer, Limit: limit, Wait: o.Wait}, expect, deliver)
	if errors.Is(err, api.ErrNotFound) {
		return cmp.Or(q.b.checkPlainName("namespace", q.namespace.name), err)
	}
	return err
}

// collection gathers the deliveries of a pull.
type collection struct {
	buffer     *api.PullBuffer // may be nil
	deliveries []api.Delivery
}

func (c *collection) expect(count int) {
	if c.buffer == nil {
		c.buffer = new(api.PullBuffer)
	}
	c.buffer.Deliveries = slices.Grow(c.buffer.Deliveries[:0], count)
	c.deliveries = c.buffer.Deliveries
}

func (c *collection) add(p *DeliveryBatch) {
	for place := range p.Count {
		c.deliveries = slices.Grow(c.deliveries, 1)[:len(c.deliveries)+1]
		p.Unpack(place, &c.deliveries[len(c.deliveries)-1])
	}
}
