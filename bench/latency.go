package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/bench/contestant"
)

func latencyRows() []row {
	title := "mixed publish p99 at a third of the top rate, batches of 500 on 4 connections"
	return []row{{"latency", title, seconds, ofMixed(each(publishLatency, contestant.Fanlog))}}
}

// publishLatency first finds the top rate, in a fifth of a run. Its limit is three
// of the disk's syncs and a millisecond.
func publishLatency(ctx context.Context, t *trial) (result, error) {
	sync, err := t.disk.SyncTime()
	if err != nil {
		return result{}, err
	}
	c, err := t.prepare(ctx, mixed())
	if err != nil {
		return result{}, err
	}
	start := time.Now()
	if err := c.publish(ctx, c.during(t.duration/5)); err != nil {
		return result{}, err
	}
	before := c.published()
	rate := float64(before) / time.Since(start).Seconds() / 3
	contestant.SettleDisks()

	var waits latencies
	took, err := t.timed(func() (err error) {
		waits, err = c.pace(ctx, rate, c.during(t.duration))
		return err
	})
	if err != nil {
		return result{}, err
	}
	reached := took.rate(c.published() - before)
	note := fmt.Sprintf("at %s; median %s; a sync takes %s", perSecond.format(rate), seconds.format(waits.percentile(50)), seconds.format(sync.Seconds()))
	if reached.figure < 0.95*rate {
		note += "; fell behind, at " + perSecond.format(reached.figure)
	}
	got := result{figure: waits.percentile(99), cpu: reached.cpu, note: note, limit: (3*sync + time.Millisecond).Seconds()}
	return got, t.readBack(ctx, c.Layout, c.newCheck(), c.published())
}

// pace publishes to a timetable of so many messages a second, and times each
// call. One that the call before made late counts from when it was due, so that
// a stall shows in every call that it held up.
func (c *crew) pace(ctx context.Context, rate float64, more func(int) bool) (latencies, error) {
	type timetable struct {
		due, began time.Time
		waits      latencies
	}
	gap, start := time.Duration(float64(c.batch)/rate*float64(time.Second)), time.Now()
	tables := make([]timetable, c.publishers)
	for i := range tables {
		tables[i].due = start.Add(time.Duration(i) * gap)
	}
	err := c.publish(ctx, func(publisher int) bool {
		t := &tables[publisher]
		if !t.began.IsZero() {
			t.waits = append(t.waits, time.Since(t.began))
		}
		t.began = t.due
		if early := time.Until(t.due); early > 0 {
			time.Sleep(early)
			t.began = time.Now() // oversleeping is not the server's doing
		}
		t.due = t.due.Add(time.Duration(c.publishers) * gap)
		return more(publisher)
	})
	var all latencies
	for _, t := range tables {
		all = append(all, t.waits...)
	}
	slices.Sort(all)
	return all, err
}

// latencies are sorted, and never empty.
type latencies []time.Duration

// percentile returns, in seconds, the least that p percent do not exceed.
func (l latencies) percentile(p int) float64 { return l[(len(l)*p+99)/100-1].Seconds() }

func (l latencies) String() string {
	return fmt.Sprintf("%d calls, the slowest %s", len(l), seconds.format(l.percentile(100)))
}
