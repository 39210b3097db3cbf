package shard

import (
	"runtime"
	"time"
)

const (
	// After an entry of crowd calls, the next lets other goroutines run for up to gatherRounds.
	crowd, gatherRounds = 8, 4
	// A sync is worth waiting to share from slowSync on, for most of its time but at most maxCommitDelay.
	slowSync, maxCommitDelay = time.Millisecond, 10 * time.Millisecond
	// maxDelayBackoff is the most entries that go without a delay, after those that were in vain.
	maxDelayBackoff = 63
)

// commitDelay decides whether an entry waits for the callers of the one before.
//
// Callers that each wait for their answer fall into two groups, which take turns at the disk, so
// that every call lasts two syncs. A short wait makes them one group. It would only slow callers
// that come at their own pace, and so it backs off when they do not return.
type commitDelay struct {
	// The next entry waits until it has so many calls, or until the deadline.
	expected int
	deadline time.Time
	// enough calls make the wait worth while.
	enough int

	lastSync      time.Duration
	backoff, skip int
}

// noteSync takes an entry of so many calls whose sync has just ended, while others were waiting.
func (d *commitDelay) noteSync(calls, waiting int, took time.Duration, now time.Time) {
	usual := min(took, d.lastSync) // one slow sync says nothing of the next
	d.lastSync, d.expected = took, 0
	switch {
	case usual < slowSync || calls+waiting < crowd:
	case d.skip > 0:
		d.skip--
	default:
		d.expected, d.enough = waiting+calls, waiting+calls*3/4
		d.deadline = now.Add(min(usual*3/4, maxCommitDelay))
	}
}

// end takes the number of calls that the entry has after its wait.
func (d *commitDelay) end(calls int) {
	d.expected = 0
	if calls >= d.enough {
		d.backoff = max(d.backoff-1, 0)
		return
	}
	d.backoff = min(2*d.backoff+1, maxDelayBackoff)
	d.skip = d.backoff
}

// noteSync is for a committer that has one entry at the disk at a time.
func (p *proposals) noteSync(calls int, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay.noteSync(calls, len(p.waiting), took, time.Now())
}

// gather gives more calls the chance to share the next entry. Only take may call it.
func (p *proposals) gather() {
	if p.delay.expected > 0 {
		p.awaitExpected()
	} else if p.crowded {
		p.yield()
	}
}

func (p *proposals) awaitExpected() {
	overdue := false
	defer time.AfterFunc(time.Until(p.delay.deadline), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		overdue = true
		p.arrived.Signal()
	}).Stop()
	for p.wanted = p.delay.expected; len(p.waiting) < p.wanted && !overdue && p.closed == nil; {
		p.arrived.Wait()
	}
	p.wanted = 0
	p.delay.end(len(p.waiting))
}

// yield lets the goroutines that are ready to run propose first, for as long as that adds calls.
// Where processors are the limit it makes syncs fewer (BenchmarkPublish in package client).
func (p *proposals) yield() {
	for round, seen := 0, 0; round < gatherRounds && seen < len(p.waiting); round++ {
		seen = len(p.waiting)
		p.mu.Unlock()
		runtime.Gosched()
		p.mu.Lock()
	}
}
