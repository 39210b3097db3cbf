package broker

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

// The janitor is where time becomes operations: it watches the clock, and
// proposes what is due.

const (
	// tickSpacing lets timers that are close together share an entry.
	tickSpacing = time.Millisecond
	// maxTickQueues and maxTickSteps bound one tick.
	maxTickQueues = 1024
	maxTickSteps  = 2
	// roundInterval is the time between rounds of the chores that need no
	// precision, and maxSleep how long a jump of the clock can go unnoticed.
	roundInterval = time.Second
	maxSleep      = time.Minute
)

func (b *Broker) runJanitor() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	defer func() { b.logDeletions(b.clock.now()) }()
	var lastRound record.Time
	capped := false
	wakeBy := time.Now().Add(maxSleep)
	for {
		select {
		case <-b.running.Done():
			return
		case <-b.wakeJanitor:
		case <-timer.C:
		}
		late := time.Since(wakeBy)
		if !b.awaitPace(Janitor) {
			return
		}
		received(b.wakeJanitor) // this look serves it too
		err := b.excuseStall(late)
		now := b.clock.now()
		if !capped {
			capErr := b.capSessions()
			capped, err = capErr == nil, errors.Join(err, capErr)
		}
		if capped { // or a session could end by a cap that has been lifted
			err = errors.Join(err, b.tick(now))
		}
		if between(lastRound, now) >= roundInterval {
			lastRound, err = now, errors.Join(err, b.makeRound(now))
		}
		b.logDeletions(now)
		sleep := b.planSleep(now, lastRound)
		if err != nil && b.running.Err() == nil {
			b.logger.Warn("cannot run the timers; trying again", "error", err)
			sleep = roundInterval
		}
		wakeBy = time.Now().Add(max(sleep, 0))
		timer.Reset(sleep)
	}
}

// makeRound does the chores that may be a second late.
func (b *Broker) makeRound(now record.Time) error {
	b.resends.expire(now)
	b.expireMembers(now)
	return errors.Join(b.enforceRetention(now), b.expireMemos(now))
}

// planSleep returns how long the janitor can sleep, given when it last woke.
func (b *Broker) planSleep(woke, lastRound record.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	pause := maxSleep
	if b.now >= lastRound || b.hasMembers() {
		pause = roundInterval
	}
	for _, t := range b.topics {
		if t.config.Retention > 0 {
			pause = min(pause, max(roundInterval, t.config.Retention/100))
		}
	}
	next := lastRound.Add(pause)
	if first := b.timers.first(); first != 0 && first <= woke {
		next = woke
	} else if first != 0 {
		next = min(next, max(first, woke.Add(tickSpacing)))
	}
	b.timers.janitorAt = next
	return between(b.clock.now(), next)
}

// attend follows up on what operations have changed: it serves the consumers
// that wait, and sets the timers. Nothing here is durable.
func (b *Broker) attend() {
	b.deletions.takeUpFresh()
	for _, box := range b.touched {
		box.touched = false
		b.dispatch(box)
		b.posts.observe(box)
		b.timers.set(box, box.wakeTime())
	}
	clear(b.touched)
	b.touched = b.touched[:0]
	// The janitor sleeps long only while nothing happens.
	first := b.timers.first()
	if (first != 0 && first < b.timers.janitorAt) || b.timers.janitorAt > b.now.Add(roundInterval) {
		b.timers.janitorAt = 0
		nudge(b.wakeJanitor)
	}
}

// tick proposes what the queues whose timers have run out need.
func (b *Broker) tick(now record.Time) error {
	op := &tickOp{}
	var due []*mailbox
	var wills []dueWill
	b.mu.Lock()
	for len(due) < maxTickQueues {
		box := b.timers.pop(now)
		if box == nil {
			break
		}
		due = append(due, box)
		if at := box.unusedAt(); at != 0 && at <= now {
			op.unused = append(op.unused, box.ID())
		} else if d := box.device; d != nil && d.willAt() != 0 && d.willAt() <= now {
			wills = append(wills, box.dueWill())
		} else if at := earliest(box.NextTick(), box.deviceTime()); at != 0 && at <= now {
			op.queues = append(op.queues, box.ID())
		}
	}
	b.mu.Unlock()

	err := b.publishWills(b.running, wills)
	if err == nil && len(op.queues)+len(op.unused) > 0 {
		err = b.do(b.running, op)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, box := range due {
		b.timers.set(box, box.wakeTime())
	}
	if errors.Is(err, api.ErrOutcomeUnknown) {
		return nil // the broker is stopping
	}
	return err
}

// tickOp lets time pass for some queues, and deletes those that have gone unused.
type tickOp struct {
	queues, unused []queue.ID
}

func (*tickOp) kind() opKind { return opTick }

func (op *tickOp) code(c *codec.Coder) {
	codec.Slice(c, &op.queues, codec.Uint)
	codec.Slice(c, &op.unused, codec.Uint)
}

func (op *tickOp) apply(m *machine) error {
	for _, id := range op.unused {
		// A pull may have come between the janitor's look and this entry.
		if box := m.named(id); box != nil && (m.format == format.V1 || !box.HasLeases()) {
			m.expireMailbox(box, "it has had no consumer for its expires_after, "+box.Config.ExpiresAfter.String())
		}
	}
	steps := m.queues.Meter()
	for _, id := range op.queues {
		if box := m.mailboxes[id]; box != nil && steps() < maxTickSteps {
			box.Tick(m.now)
			m.tendDevice(box)
			m.touch(box)
			m.buryMailbox(box)
		}
	}
	m.buryTopics()
	return nil
}
