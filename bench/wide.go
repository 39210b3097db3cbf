package main

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/bench/contestant"
)

// The nodes share the machine's cores, so their rate says nothing of what more machines would give.
// What the busiest has to do for each message does.
func wideRows() []row {
	const title = "mixed publish, pull, complete in a wide namespace, 1 to 10: the busiest node's CPU a message"
	three := contestant.FanlogWide3
	beside := func(name, detail string, c *contestant.Contestant, grow growth, t target) row {
		return row{fmt.Sprint(name, c.Nodes()), title + detail, seconds, ofMixed([]entry{
			{contestant: c, measure: busiestNode(c.Nodes(), grow)},
			{contestant: three, measure: busiestNode(three.Nodes(), grow), target: t},
		})}
	}
	return []row{
		beside("wide-", "", contestant.FanlogWide6, morePublishers, target{1 / 0.65, 1 / 0.55}),
		beside("wide-", "", contestant.FanlogWide12, morePublishers, target{1 / 0.4, 1 / 0.3}),
		beside("wide-batches-", ", with as many in a batch for each shard", contestant.FanlogWide12, largerBatches, target{}),
	}
}

// A growth is how a workload keeps up with a cluster that is so many times as large.
type growth func(w *workload, factor int)

func morePublishers(w *workload, factor int) { w.publishers *= factor }
func largerBatches(w *workload, factor int)  { w.batch *= factor }

// busiestNode measures in the middle of a run. At its start each client connects to each shard, and at both ends the
// queues are nearly empty and pulls small. Those take more of a run the wider the cluster, and say nothing of its top rate.
func busiestNode(nodes int, grow growth) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		w, factor := mixed(), nodes/contestant.FanlogWide3.Nodes()
		w.Readers, w.consumers, w.Shards, w.Partitions = 10, factor, nodes, 12
		grow(&w, factor)
		c, readers, err := t.prepareDelivery(ctx, w)
		if err == nil {
			err = t.server.GiveWay()
		}
		if err != nil {
			return result{}, err
		}
		book := newLedger(w.Readers, queueWindow(w)*int64(factor))
		var measured atomic.Bool
		delivering, ctx := errgroup.WithContext(ctx)
		delivering.Go(func() error { return deliver(ctx, c, func(int) bool { return !measured.Load() }, readers, book) })
		got, err := t.sampleLoads(ctx, book, w.Readers)
		measured.Store(true)
		return got, cmp.Or(delivering.Wait(), err)
	}
}

// sampleLoads counts the messages that are published or those that are delivered, whichever are fewer.
func (t *trial) sampleLoads(ctx context.Context, book *ledger, readers int) (result, error) {
	if err := pause(ctx, t.duration/2); err != nil {
		return result{}, err
	}
	sentBefore, receivedBefore := book.totals()
	before := t.server.Loads()
	var messages float64
	took, err := t.timed(func() (err error) {
		for messages == 0 && err == nil { // a very short run may see none
			err = pause(ctx, t.duration)
			sent, received := book.totals()
			messages = float64(min(sent-sentBefore, received-receivedBefore)) / float64(readers)
		}
		return err
	})
	var most contestant.Load
	for i, after := range t.server.Loads() {
		own := after.Since(before[i])
		most = contestant.Load{CPU: max(most.CPU, own.CPU), Disk: max(most.Disk, own.Disk), Sent: max(most.Sent, own.Sent), Received: max(most.Received, own.Received)}
	}
	each := func(bytes int64) string { return byteSize(float64(bytes) / messages) }
	return result{
		figure: most.CPU.Seconds() / messages, cpu: took.serverCPU.Seconds() / messages,
		note: fmt.Sprintf("a message, at most: %s to disk, %s sent, %s received; at %s",
			each(most.Disk), each(most.Sent), each(most.Received), perSecond.format(messages/took.elapsed.Seconds())),
	}, err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
