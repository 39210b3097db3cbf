package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

func quietRows(s settings) []row {
	return []row{
		{"end-to-end", "p99 from a publish to the end of its pull, at a low rate", seconds, tenfold(100, 0, "a second", endToEndLatency)},
		{"idle-cpu", "CPU at rest, with a waiting consumer for each 100 queues", partOfACore, tenfold(s.size(10_000), 0, "queues", idleCPU)},
	}
}

func endToEndLatency(rate int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.prepare(ctx, singly(1))
		if err != nil {
			return result{}, err
		}
		read, err := t.openReader(ctx, c.Layout, 0)
		if err != nil {
			return result{}, err
		}
		messages := max(int64(t.duration.Seconds()*float64(rate)), 1)
		starts := make(chan time.Time, messages+1)
		var waits latencies
		took, err := t.timed(func() error {
			both, ctx := errgroup.WithContext(ctx)
			both.Go(func() error {
				verify := c.newCheck()
				return drain(ctx, read, func(m contestant.Received) error {
					waits = append(waits, time.Since(<-starts))
					return verify(m)
				}, messages)
			})
			both.Go(func() error {
				beats := time.NewTicker(time.Second / time.Duration(rate))
				defer beats.Stop()
				return c.publish(ctx, func(int) bool {
					<-beats.C
					starts <- time.Now()
					return c.published() < messages
				})
			})
			return both.Wait()
		})
		if err != nil {
			return result{}, err
		}
		slices.Sort(waits)
		return result{figure: waits.percentile(99), cpu: took.rate(messages).cpu, note: "median " + seconds.format(waits.percentile(50))}, nil
	}
}

// idleCPU first leaves the broker time for the checkpoints that follow any work.
func idleCPU(queues int64) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		c, err := t.prepare(ctx, singly(1))
		if err == nil {
			err = t.createQueues(ctx, queues)
		}
		if err != nil {
			return result{}, err
		}
		crowd, err := t.gather(ctx, c.Layout, queues/100)
		if err != nil {
			return result{}, err
		}
		rest := func(d time.Duration) error {
			select {
			case <-time.After(d):
			case <-crowd.ctx.Done():
			}
			return crowd.ctx.Err()
		}
		var took span
		err = rest(t.duration * 6 / 10)
		if err == nil {
			took, err = t.timed(func() error { return rest(t.duration) })
		}
		return result{figure: took.serverCPU.Seconds() / took.elapsed.Seconds()}, errors.Join(err, crowd.leave())
	}
}
