package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

func queueRows() []row {
	var rows []row
	for _, fan := range []struct {
		queues           int
		jetStream, redis float64 // the goals
	}{{1, 5, 2}, {10, 20, 8}, {100, 50, 20}} {
		w := batches()
		w.Readers = fan.queues
		entries := each(deliveryRate(w, queueWindow(w)), durable...)
		aim(entries, fan.jetStream, contestant.JetStream, contestant.JetStreamFsync)
		aim(entries, fan.redis, contestant.Redis, contestant.RedisFsync)
		name, title := fmt.Sprint("queues-", fan.queues), fmt.Sprintf("publish, pull, complete: 1 to %d, in deliveries", fan.queues)
		rows = append(rows, row{name, title, perSecond, entries})
	}
	return rows
}

// queueWindow leaves publishers and readers room to work at the same time, and
// the slowest contestant only seconds to catch up at the end.
func queueWindow(w workload) int64 { return int64(max(100_000/w.Readers, 4*pullSize)) }

// deliveryRate publishes while every reader reads, and stops the clock when the
// last message is finished.
func deliveryRate(w workload, window int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.prepare(ctx, w)
		if err != nil {
			return result{}, err
		}
		readers := make([]contestant.Reader, w.Readers)
		for n := range readers {
			readers[n], err = t.openReader(ctx, w.Layout, n)
			if err != nil {
				return result{}, err
			}
		}
		took, err := t.timed(func() error { return deliver(ctx, c, c.during(t.duration), readers, window) })
		return took.rate(c.published() * int64(w.Readers)), err
	}
}

func deliver(ctx context.Context, c *crew, more func(int) bool, readers []contestant.Reader, window int64) error {
	book := newLedger(len(readers), window)
	all, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, book.close)
	for n, read := range readers {
		all.Go(func() error {
			return receive(ctx, read, c.newCheck(), func(received int64) int64 { return book.owed(n, received) })
		})
	}
	all.Go(func() error {
		defer book.close()
		return c.publish(ctx, func(publisher int) bool {
			if !more(publisher) {
				return false
			}
			book.send(int64(c.batch))
			return true
		})
	})
	return all.Wait()
}
