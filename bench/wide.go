package main

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/bench/contestant"
)

// The nodes share the machine's cores, so their rate says nothing of what more machines would give.
// What the busiest has to do for each message does.
func wideRows() []row {
	beside := func(c *contestant.Contestant, floor, goal float64) row {
		return row{fmt.Sprint("wide-", c.Nodes()), "mixed publish, pull, complete in a wide namespace, 1 to 10: the busiest node's CPU a message", seconds, ofMixed([]entry{
			{contestant: c, measure: busiestNode(c.Nodes())},
			{contestant: contestant.FanlogWide3, measure: busiestNode(contestant.FanlogWide3.Nodes()), target: target{1 / floor, 1 / goal}},
		})}
	}
	return []row{beside(contestant.FanlogWide6, 0.65, 0.55), beside(contestant.FanlogWide12, 0.4, 0.3)}
}

func busiestNode(nodes int) measure {
	return func(ctx context.Context, t *trial) (result, error) {
		w := mixed()
		w.Readers, w.Shards, w.Partitions = 10, nodes, 12
		growth := nodes / contestant.FanlogWide3.Nodes() // a larger cluster has more clients, and so each node as many
		w.publishers *= growth
		c, readers, err := t.prepareDelivery(ctx, w)
		if err != nil {
			return result{}, err
		}
		book, before := newLedger(len(readers), queueWindow(w)*int64(growth)), t.server.Loads()
		took, err := t.timed(func() error { return deliver(ctx, c, c.during(t.duration), readers, book) })
		var most contestant.Load
		for i, after := range t.server.Loads() {
			own := after.Since(before[i])
			most = contestant.Load{CPU: max(most.CPU, own.CPU), Disk: max(most.Disk, own.Disk), Sent: max(most.Sent, own.Sent), Received: max(most.Received, own.Received)}
		}
		messages := float64(c.published())
		each := func(bytes int64) string { return byteSize(float64(bytes) / messages) }
		return result{
			figure: most.CPU.Seconds() / messages, cpu: took.serverCPU.Seconds() / messages,
			note: fmt.Sprintf("a message, at most: %s to disk, %s sent, %s received; at %s",
				each(most.Disk), each(most.Sent), each(most.Received), perSecond.format(messages/took.elapsed.Seconds())),
		}, err
	}
}
