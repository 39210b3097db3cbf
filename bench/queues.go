package main

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

func queueRows() []row {
	at := func(queues int, jetStream, redis target) row {
		w := mixed()
		w.Readers, w.Narrow = queues, queues >= 100
		entries := ofMixed(each(deliveryRate(w, queueWindow(w)), durable...))
		aim(entries, jetStream, contestant.JetStream)
		aim(entries, target{goal: jetStream.goal}, contestant.JetStreamFsync)
		aim(entries, redis, contestant.Redis, contestant.RedisFsync)
		fan := fmt.Sprint(queues)
		if w.Narrow {
			fan += " and 5 narrower"
			plain := w.uniform()
			entries = slices.Insert(entries, 1, entry{
				contestant: contestant.Fanlog, variant: "uniform", measure: deliveryRate(plain, queueWindow(plain)), target: target{floor: 0.8, goal: 0.95},
			})
		}
		return row{fmt.Sprint("queues-", queues), "mixed publish, pull, complete: 1 to " + fan + ", in deliveries", perSecond, entries}
	}
	return []row{
		at(1, target{goal: 5}, target{goal: 2}),
		at(10, target{floor: 8, goal: 20}, target{goal: 8}),
		at(100, target{floor: 20, goal: 50}, target{goal: 20}),
	}
}

// queueWindow leaves publishers and readers room to work at the same time, and
// the slowest contestant only seconds to catch up at the end.
func queueWindow(w workload) int64 { return int64(max(100_000/w.Readers, 4*pullSize)) }

// deliveryRate publishes while every reader reads, and stops the clock when the
// last message is finished.
func deliveryRate(w workload, window int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, readers, err := t.prepareDelivery(ctx, w)
		if err != nil {
			return result{}, err
		}
		book := newLedger(w.AllReaders(), window)
		took, err := t.timed(func() error { return deliver(ctx, c, c.during(t.duration), readers, book) })
		deliveries, _ := book.totals()
		return took.rate(deliveries), err
	}
}

// prepareDelivery is prepare with all of the workload's readers, once for each consumer that they have.
func (t *trial) prepareDelivery(ctx context.Context, w workload) (*crew, []contestant.Reader, error) {
	c, err := t.prepare(ctx, w)
	readers := make([]contestant.Reader, w.AllReaders()*w.consumers)
	for n := 0; n < len(readers) && err == nil; n++ {
		readers[n], err = t.openReader(ctx, w.Layout, n/w.consumers)
	}
	return c, readers, err
}

func deliver(ctx context.Context, c *crew, more func(int) bool, readers []contestant.Reader, book *ledger) error {
	all, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, book.close)
	for n := range c.AllReaders() {
		verify := c.checkFor(n)
		for _, read := range readers[n*c.consumers:][:c.consumers] {
			all.Go(func() error { return receive(ctx, read, verify, book.account(n)) })
		}
	}
	all.Go(func() error {
		defer book.close()
		counts := make([][]int64, c.publishers)
		for i := range counts {
			counts[i] = make([]int64, c.AllReaders())
		}
		return c.publish(ctx, func(publisher int) bool {
			if !more(publisher) {
				return false
			}
			c.upcoming(publisher, counts[publisher])
			book.send(counts[publisher])
			return true
		})
	})
	return all.Wait()
}
