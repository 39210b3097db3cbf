package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

// tolerance is the ratio that stands for "as fast as", given the machines' noise.
const tolerance = 0.9

func backlogRows(s settings) []row {
	small, usual, large := s.size(100_000), s.size(5_000_000), s.size(50_000_000)
	return []row{
		{"backlog-heap", fmt.Sprintf("live heap with %s messages in 10 queues", count(large)), memorySize, within(256<<20, hosted(backlogHeap(large)))},
		{"backlog-pull", "pull and complete from 10 queues, in deliveries", perSecond, []entry{
			{contestant: contestant.Fanlog, variant: "a backlog of " + count(large), measure: backlogRate(large)},
			{contestant: contestant.Fanlog, variant: "backlogs of " + count(small), measure: backlogRate(small), target: target{goal: tolerance}},
		}},
		{"backlog-busy", "pull and complete an old backlog while publishers run at full rate", perSecond, tenfold(usual, 0, "messages", busyBacklogRate)},
	}
}

func tenQueues() workload {
	w := batches()
	w.Readers = 10
	return w
}

func backlogHeap(backlog int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.fill(ctx, tenQueues(), backlog)
		if err != nil {
			return result{}, err
		}
		heap, err := t.server.Host.Heap()
		if err != nil {
			return result{}, err
		}
		return result{figure: float64(heap)}, t.expectStored(ctx, c.Layout, backlog)
	}
}

// backlogRate times only the reading. If the queues run empty before the time is
// up, they are filled again.
func backlogRate(backlog int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.prepare(ctx, tenQueues())
		if err != nil {
			return result{}, err
		}
		readers, checks := make([]contestant.Reader, c.Readers), make([]check, c.Readers)
		for n := range readers {
			readers[n], err = t.openReader(ctx, c.Layout, n)
			if err != nil {
				return result{}, err
			}
			checks[n] = c.newCheck()
		}
		var total span
		var deliveries atomic.Int64
		for total.elapsed < t.duration {
			if err := c.add(ctx, backlog); err != nil {
				return result{}, err
			}
			took, err := t.timed(func() error {
				end := time.Now().Add(t.duration - total.elapsed)
				all, ctx := errgroup.WithContext(ctx)
				for n, read := range readers {
					all.Go(func() error { return drainUntil(ctx, end, read, checks[n], backlog, &deliveries) })
				}
				return all.Wait()
			})
			total = (span{total.elapsed + took.elapsed, total.serverCPU + took.serverCPU})
			if err != nil {
				return result{}, err
			}
		}
		return total.rate(deliveries.Load()), nil
	}
}

// drainUntil is drain, but stops early at a time. It adds what it got to tally.
func drainUntil(ctx context.Context, end time.Time, read contestant.Reader, verify check, messages int64, tally *atomic.Int64) error {
	return receive(ctx, read, verify, func(received int64) int64 {
		if received == messages || (received > 0 && time.Now().After(end)) {
			tally.Add(received)
			return 0
		}
		return messages - received
	})
}

func busyBacklogRate(backlog int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.fill(ctx, batches(), backlog)
		if err != nil {
			return result{}, err
		}
		read, err := t.openReader(ctx, c.Layout, 0)
		if err != nil {
			return result{}, err
		}
		var deliveries atomic.Int64
		took, err := t.timed(func() error {
			both, ctx := errgroup.WithContext(ctx)
			both.Go(func() error {
				return drainUntil(ctx, time.Now().Add(t.duration), read, c.newCheck(), backlog, &deliveries)
			})
			both.Go(func() error { return c.publish(ctx, func(int) bool { return deliveries.Load() == 0 }) })
			return both.Wait()
		})
		if err != nil {
			return result{}, err
		}
		got := result{figure: took.rate(deliveries.Load()).figure, note: "publishers at " + perSecond.format(took.rate(c.published()-backlog).figure)}
		return got, t.expectStored(ctx, c.Layout, c.published()-deliveries.Load())
	}
}
