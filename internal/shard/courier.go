package shard

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Errands are what the broker publishes of its own accord. Each call takes one bounded step.
type Errands interface {
	SendDeadLetters(ctx context.Context, queues []machine.Queue) error
	// FireSchedules counts the times before since as missed.
	FireSchedules(ctx context.Context, due []machine.ScheduleName, since time.Time) error
}

// These bound the queues whose dead letters share a step, and the schedules that do.
const (
	maxErrandQueues    = 16
	maxErrandSchedules = 1024
)

// courier runs the errands. They read logs and wait for room, so the janitor's timers must not wait for them.
type courier struct {
	errands Errands
	// wake holds one token, which tells it to look again.
	wake chan struct{}
	// waiting, under the shard's lock, has the queues with dead letters in turn, and listed has the same.
	waiting []machine.Queue
	listed  map[machine.Queue]bool
}

// RunErrandsBy says who publishes what falls due, before the shard serves.
func (s *Shard) RunErrandsBy(errands Errands) { s.courier.errands = errands }

// attend puts a queue in line if it has dead letters.
func (c *courier) attend(q machine.QueueView) {
	if q.DeadLettersWaiting() > 0 && !q.Deleted() && !c.listed[q.Queue] {
		c.waiting, c.listed[q.Queue] = append(c.waiting, q.Queue), true
		nudge(c.wake)
	}
}

// nextQueues takes those whose turn it is out of the line.
func (c *courier) nextQueues() []machine.Queue {
	queues := slices.Clone(c.waiting[:min(len(c.waiting), maxErrandQueues)])
	clear(c.waiting[:len(queues)])
	c.waiting = c.waiting[len(queues):]
	for _, q := range queues {
		delete(c.listed, q)
	}
	return queues
}

// runCourier waits until the settings are configured, so that nothing is sent by the old ones.
func (s *Shard) runCourier() {
	since := s.clock.now().Time()
	if s.options.Configured != nil && !s.await(s.options.Configured, nil) {
		return
	}
	for s.await(s.courier.wake, s.nextAlarm()) && s.awaitPace(Courier) {
		received(s.courier.wake) // this look serves it too
		if err := errors.Join(s.fireSchedules(since), s.sendDeadLetters()); err != nil && s.running.Err() == nil {
			s.logger.Warn("cannot send dead letters or the messages of schedules; trying again", "error", err)
			s.sleep(roundInterval)
		}
	}
}

// await reports whether either channel was ready before the shard stopped.
func (s *Shard) await(ready <-chan struct{}, alarm <-chan time.Time) bool {
	select {
	case <-ready:
	case <-alarm:
	case <-s.running.Done():
		return false
	}
	return true
}

// alarmSleep is how long a jump of the clock can keep a schedule waiting.
const alarmSleep = 20 * time.Second

// nextAlarm returns nil if no schedule will be due.
func (s *Shard) nextAlarm() (alarm <-chan time.Time) {
	s.locked(func(v View) {
		if at := v.NextAlarm(); at != 0 {
			alarm = time.After(min(record.Between(v.Now, at), alarmSleep))
		}
	})
	return alarm
}

func (s *Shard) fireSchedules(since time.Time) error {
	var due []machine.ScheduleName
	s.locked(func(v View) { due = v.DueSchedules(v.Now, maxErrandSchedules) })
	return s.courier.errands.FireSchedules(s.running, due, since)
}

func (s *Shard) sendDeadLetters() error {
	c := &s.courier
	var queues []machine.Queue
	s.locked(func(View) { queues = c.nextQueues() })
	if len(queues) == 0 {
		return nil
	}
	err := c.errands.SendDeadLetters(s.running, queues)
	s.locked(func(v View) {
		for _, q := range queues {
			c.attend(v.Of(q))
		}
		if len(c.waiting) > 0 {
			nudge(c.wake)
		}
	})
	return err
}
