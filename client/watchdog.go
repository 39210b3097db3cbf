package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/base/backoff"
)

// A node is asked for a sign of life at every interval, and given up after so many
// without one. Intervals are counted, and not the time, so that a pause of this
// process is not held against the node.
const (
	probeInterval = 250 * time.Millisecond
	missedProbes  = 5
)

// watch has c dropped if its node goes silent, as one does that is paused or
// cut off. With one address there is nowhere else to go, and waiting is better.
func (n *node) watch(c *conn) {
	if len(n.dialer.nodes) == 1 && n.place == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.watched == nil {
		ctx, stop := context.WithCancel(context.Background())
		n.watched, n.stopWatchdog = map[*conn]bool{}, stop
		n.dialer.watchdogs.Go(func() { n.runWatchdog(ctx, c.setUp) })
	}
	n.watched[c] = true
}

// forget ends the watchdog with the last connection.
func (n *node) forget(c *conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.watched, c)
	if n.watched != nil && len(n.watched) == 0 {
		n.stopWatchdog()
		n.watched, n.stopWatchdog = nil, nil
	}
}

// runWatchdog is told about how long it takes to connect to the node.
func (n *node) runWatchdog(ctx context.Context, setUp time.Duration) {
	var probesLeft atomic.Int64
	// A distant node needs more time for a connection than for an answer.
	connecting := func() { probesLeft.Store(missedProbes + 1 + int64(2*setUp/probeInterval)) }
	answered := func() { probesLeft.Store(missedProbes + 1) }
	connecting()
	var prober sync.WaitGroup
	defer prober.Wait()
	prober.Go(func() {
		// A connection that is closed or refused is no silence: the others may
		// still be getting their last answers, and will find out for themselves.
		for n.probe(ctx, answered); backoff.Sleep(ctx, probeInterval); n.probe(ctx, answered) {
			connecting()
		}
	})
	for backoff.Sleep(ctx, probeInterval) {
		if probesLeft.Add(-1) <= 0 {
			n.dropAll(ctx)
		}
	}
}

// probe pings until its connection fails. It has one of its own, as the others
// may wait long for good reasons, such as back-pressure.
func (n *node) probe(ctx context.Context, answered func()) {
	c, err := n.dial(ctx)
	if err != nil {
		return
	}
	defer c.close()
	defer context.AfterFunc(ctx, c.drop)()
	for {
		answered()
		if !backoff.Sleep(ctx, probeInterval) {
			return
		}
		if _, err := c.exchange(pingRequest); err != nil {
			return
		}
	}
}

// dropAll gives a silent node up, unless the watchdog that says so has been stopped.
func (n *node) dropAll(watchdog context.Context) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if watchdog.Err() != nil {
		return
	}
	n.dialer.preferred.CompareAndSwap(int64(n.place), int64((n.place+1)%len(n.dialer.nodes)))
	for c := range n.watched {
		c.drop()
	}
	n.stopWatchdog()
	n.watched, n.stopWatchdog = nil, nil
}
