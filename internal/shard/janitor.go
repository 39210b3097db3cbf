package shard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// tickSpacing lets timers that are close together share an entry.
	tickSpacing = time.Millisecond
	// maxTickQueues bounds one tick.
	maxTickQueues = 1024
	// roundInterval is the time between rounds of the chores that need no
	// precision, and maxSleep how long a jump of the clock can go unnoticed.
	roundInterval = time.Second
	maxSleep      = time.Minute
)

// minStall is how late a timer must be to show that the process was not running,
// as when it is suspended or its machine is paused.
const minStall = 2 * time.Second

// janitor is where time becomes operations: it watches the clock, and proposes what is due.
type janitor struct {
	clock      *clock
	logs       *log.Store
	logger     *slog.Logger
	sessionCap time.Duration

	do     func(machine.Op) error
	locked func(func(View))
	pace   func() bool
	room   func() int64
	wills  wills

	// retentionPause is the longest that the topics of the last round can go without another.
	retentionPause time.Duration

	// wake holds one token, which tells it to look again.
	wake chan struct{}
	// compactor is the same for that job, which each round wakes if a topic needs it.
	compactor chan<- struct{}
	// next, under the shard's lock, is when it will look, or zero if it is about to.
	next record.Time
}

// run waits until the settings are configured, so that nothing expires by the old ones.
// Excused is what the clock had jumped when the shard began to serve.
func (j *janitor) run(running context.Context, configured <-chan struct{}, excused time.Duration) {
	defer j.logDeletions()
	began, late := time.Now(), time.Duration(0)
	if configured != nil {
		select {
		case <-configured:
			late = time.Since(began) // no door was open meanwhile, so no consumer could renew a lease
		case <-running.Done():
			return
		}
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	var lastRound record.Time
	capped := false
	for wakeBy := time.Now().Add(maxSleep); ; late = 0 {
		select {
		case <-running.Done():
			return
		case <-j.wake:
		case <-timer.C:
		}
		late = max(late, time.Since(wakeBy))
		if !j.pace() {
			return
		}
		received(j.wake) // this look serves it too
		now, jumps := j.clock.now(), j.clock.jumps()
		err := j.excuseStall(max(late, jumps-excused))
		if err == nil {
			excused = jumps
		}
		if err == nil && !capped { // or a session could end by a cap that has been lifted
			err = j.capSessions()
			capped = err == nil
		}
		if err == nil {
			err = j.tick(running, now)
		}
		if record.Between(lastRound, now) >= roundInterval {
			lastRound, err = now, errors.Join(err, j.makeRound(now))
		}
		j.logDeletions()
		sleep := j.planSleep(now, lastRound)
		if err != nil && running.Err() == nil {
			j.logger.Warn("cannot run the timers; trying again", "error", err)
			sleep = roundInterval
		}
		wakeBy = time.Now().Add(max(sleep, 0))
		timer.Reset(sleep)
	}
}

// reconsider follows each entry, since the janitor sleeps long only while nothing happens.
func (j *janitor) reconsider(firstTimer, now record.Time) {
	if (firstTimer != 0 && firstTimer < j.next) || j.next > now.Add(roundInterval) {
		j.next = 0
		nudge(j.wake)
	}
}

// planSleep returns how long the janitor can sleep, given when it last woke.
func (j *janitor) planSleep(woke, lastRound record.Time) (sleep time.Duration) {
	j.locked(func(v View) {
		pause := cmp.Or(j.retentionPause, maxSleep)
		if v.s.machine.Time() >= lastRound || len(v.s.groups.active) > 0 {
			pause = roundInterval
		}
		j.next = lastRound.Add(pause)
		if first := v.s.consumers.timers.first(); first != 0 && first <= woke {
			j.next = woke
		} else if first != 0 {
			j.next = min(j.next, max(first, woke.Add(tickSpacing)))
		}
		sleep = record.Between(v.Now, j.next)
	})
	return sleep
}

// excuseStall runs before the timers that have run out during a stall, or a jump of the clock.
func (j *janitor) excuseStall(late time.Duration) error {
	renews := late >= minStall
	if renews {
		j.locked(func(v View) { renews = v.Format() >= format.V2 })
	}
	if !renews {
		return nil
	}
	j.logger.Warn("the broker did not run for a while, or the clock has jumped; renewing all leases", "for", late.Round(time.Second))
	return j.do(&machine.RenewLeasesOp{})
}

// capSessions brings the sessions that were stored under another cap to this broker's.
func (j *janitor) capSessions() error {
	var capped bool
	j.locked(func(v View) { capped = v.Format() == format.V1 || v.SessionsAreCapped(j.sessionCap) })
	if capped {
		return nil
	}
	return j.do(&machine.CapSessionsOp{Limit: j.sessionCap})
}

// tick proposes what the queues whose timers have run out need.
func (j *janitor) tick(running context.Context, now record.Time) error {
	op := &machine.TickOp{}
	var due []*queueUse
	var wills []dueWill
	var hasSessions bool
	j.locked(func(v View) {
		for filters := 0; len(due) < maxTickQueues && filters < machine.StepCost; {
			u := v.s.consumers.timers.pop(now)
			if u == nil {
				break
			}
			due = append(due, u)
			q := v.Of(u.queue)
			if u.noticeAt != 0 {
				u.noticeAt = v.s.queueWatchers.observe(q, j.clock)
			}
			if u.allowedAt != 0 {
				v.s.consumers.dispatch(q, u)
			}
			if at := u.unusedAt(q); at != 0 && at <= now {
				op.Unused, filters = append(op.Unused, q.ID()), filters+len(q.Config().Filters)
			} else if will, ok := q.DueWill(now); ok {
				wills, u.willIsOut = append(wills, dueWill{will, u}), true
			} else if at := q.NextTick(); at != 0 && at <= now {
				op.Queues = append(op.Queues, q.ID())
				hasSessions = hasSessions || (q.Traits().SyncedPulls && v.Format() >= format.V2)
			}
		}
	})
	j.wills.add(running, wills)
	if hasSessions {
		op.Room = j.room()
	}
	var err error
	if len(op.Queues)+len(op.Unused) > 0 {
		err = j.do(op)
	}
	j.locked(func(v View) {
		for _, u := range due {
			v.s.consumers.setTimer(v.Of(u.queue), u)
		}
	})
	if errors.Is(err, api.ErrOutcomeUnknown) {
		return nil // the shard is stopping
	}
	return err
}

// makeRound does the chores that may be a second late.
func (j *janitor) makeRound(now record.Time) error {
	j.locked(func(v View) { v.s.groups.expire(now) })
	return errors.Join(j.enforceRetention(now), j.expireMemos(now))
}

// expireMemos takes a bounded number of steps, since there are timers to run too.
func (j *janitor) expireMemos(now record.Time) error {
	for range 64 {
		var due bool
		j.locked(func(v View) { due = v.MemosAreDue(now) })
		if !due {
			break
		}
		if err := j.do(&machine.ExpireMemosOp{}); err != nil {
			return err
		}
	}
	return nil
}

// enforceRetention moves the start of each partition that has outgrown its
// topic's retention. That hides messages from log readers. Their bytes go once
// no queue needs them either.
func (j *janitor) enforceRetention(now record.Time) error {
	configs := map[machine.Topic]api.TopicConfig{}
	j.locked(func(v View) {
		compacts := v.HasKeyIndexes()
		for t := range v.Topics {
			config := t.Config()
			if config.Cleanup.Deletes() && (config.Retention > 0 || config.RetentionBytes > 0) {
				configs[t] = config
			}
			compacts = compacts || config.Cleanup.Compacts()
		}
		if compacts {
			nudge(j.compactor)
		}
	})
	var starts []queue.Ref
	j.retentionPause = maxSleep
	var errs []error
	for t, config := range configs {
		if config.Retention > 0 {
			j.retentionPause = min(j.retentionPause, max(roundInterval, config.Retention/100))
		}
		for i := range config.Partitions {
			p := j.logs.Partition(t.Source(i))
			if p == nil || p.Start() == p.End() {
				continue
			}
			if start, err := retainedFrom(p, config, now); err != nil && !errors.Is(err, log.ErrGone) {
				errs = append(errs, err)
			} else if start := j.beforeCompacted(p, start); start > p.Start() {
				starts = append(starts, queue.Ref{Source: p.Source(), Offset: start})
			}
		}
	}
	slices.SortFunc(starts, queue.CompareRefs) // so that the same run writes the same journal
	for step := range slices.Chunk(starts, machine.StepCost) {
		errs = append(errs, j.do(&machine.TruncateOp{Starts: step}))
	}
	return errors.Join(errs...)
}

// retainedFrom returns the first offset that both limits keep.
func retainedFrom(p *log.Partition, config api.TopicConfig, now record.Time) (byAge record.Offset, err error) {
	if config.Retention > 0 {
		byAge, err = p.OffsetAt(now.Add(-config.Retention))
		if err != nil {
			return 0, err
		}
	}
	if config.RetentionBytes <= 0 {
		return byAge, nil
	}
	bySize, err := p.OffsetWithin(config.RetentionBytes)
	return max(byAge, bySize), err
}
