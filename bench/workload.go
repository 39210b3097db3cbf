package main

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

const batchSize = 500

// A workload says who publishes what, and where it goes.
type workload struct {
	contestant.Layout
	publishers int // each on a connection of its own, with one call under way
	consumers  int // of each reader's queue, each on a connection of its own
	batch      int
	valueSize  int
	keys       int // 0 for messages without a key
	// traffic, unless nil, gives each message its topic, key and size. The
	// valueSize is then the largest.
	traffic *traffic
	// scheduled gives each message of a batch a delay of its own, from one to
	// two days, so that the broker cannot keep them as one run.
	scheduled bool
}

// batches is the plainest workload, which rows vary.
func batches() workload {
	return workload{Layout: contestant.Layout{Topic: contestant.Topic, Readers: 1}, publishers: 4, consumers: 1, batch: batchSize, valueSize: valueSize}
}

func (w workload) lanesEach() int { return max(w.keys, 1) }

// newCheck is for a reader of every message.
func (w workload) newCheck() check { return w.checkFor(0) }

func (w workload) checkFor(reader int) check {
	switch {
	case w.traffic == nil:
		return inOrder(w.valueSize, w.publishers*w.lanesEach())
	case w.consumers > 1: // who share the check, and have no order among them
		return w.traffic.once(w.publishers)
	case w.OrderByKey || w.FairBy != "" || w.Shards > 0:
		return w.traffic.inKeyOrder(w.publishers)
	}
	return w.traffic.inOrder(w.publishers, func(leaf *contestant.Leaf) bool { return w.Wants(reader, leaf) })
}

// A crew is the publishers of a workload, connected.
type crew struct {
	workload
	conns   []contestant.Conn
	sources []*source
}

// prepare declares the workload's layout, and connects its publishers.
func (t *trial) prepare(ctx context.Context, w workload) (*crew, error) {
	c := &crew{workload: w}
	for publisher := range w.publishers {
		conn, err := t.dial(ctx)
		if err != nil {
			return nil, err
		}
		c.conns, c.sources = append(c.conns, conn), append(c.sources, newSource(w, publisher))
	}
	return c, c.conns[0].Declare(ctx, w.Layout)
}

// publish has each publisher send batches for as long as more, which may wait,
// lets it.
func (c *crew) publish(ctx context.Context, more func(publisher int) bool) error {
	publishers, ctx := errgroup.WithContext(ctx)
	for i, conn := range c.conns {
		publishers.Go(func() error {
			for ctx.Err() == nil && more(i) {
				if err := conn.Publish(ctx, c.Layout, c.sources[i].next()); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return publishers.Wait()
}

// published counts the messages, once publish has returned without an error.
func (c *crew) published() (n int64) {
	for _, s := range c.sources {
		n += s.made
	}
	return n
}

// upcoming counts what each reader is to get of a publisher's next batch.
func (c *crew) upcoming(publisher int, counts []int64) {
	for n := range c.Readers {
		counts[n] = int64(c.batch)
	}
	if !c.Narrow {
		return
	}
	clear(counts[c.Readers:])
	s := c.sources[publisher]
	for i, messages := range c.traffic.tally(s.firstLane, uint32(s.made), c.batch) {
		for n := c.Readers; n < len(counts); n++ {
			if c.Wants(n, &contestant.Leaves[i]) {
				counts[n] += messages
			}
		}
	}
}

// during lets each publisher go on for so long from now, and at least once.
func (c *crew) during(d time.Duration) func(int) bool {
	end, begun := time.Now().Add(d), make([]bool, c.publishers)
	return func(publisher int) bool {
		if begun[publisher] {
			return time.Now().Before(end)
		}
		begun[publisher] = true
		return true
	}
}

// fill prepares a workload and publishes so many of its messages.
func (t *trial) fill(ctx context.Context, w workload, messages int64) (*crew, error) {
	c, err := t.prepare(ctx, w)
	if err != nil {
		return nil, err
	}
	return c, c.add(ctx, messages)
}

// add publishes so many more messages.
func (c *crew) add(ctx context.Context, messages int64) error {
	var claimed atomic.Int64
	return c.publish(ctx, func(int) bool { return claimed.Add(int64(c.batch)) <= messages })
}
