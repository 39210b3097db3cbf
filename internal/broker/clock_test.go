package broker_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
)

func TestClockJumpLosesNothingAndSticksNoTimer(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		for _, crashes := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) { jumpClock(t, jump, crashes) })
		}
	}
}

func jumpClock(t *testing.T, jump time.Duration, crashes bool) {
	var skew atomic.Int64
	wall := func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }
	m := newHost(t, broker.Options{Clock: wall})
	r := m.open()
	r.createOrders(api.TopicConfig{}, api.QueueConfig{Lease: 10 * time.Second, Grace: 10 * time.Second})
	schedule := func(n int, at time.Time, after time.Duration) {
		message := numbered(n, 10)
		message.DeliverAt, message.DeliverAfter = at, after
		must(r.Publish(r.ctx, message))
	}
	r.publishEach(0, 1, 10)
	r.pull(r.queue(), 1)
	schedule(1, time.Time{}, 30*time.Second)
	schedule(2, time.Time{}, 24*time.Hour)

	skew.Store(int64(jump))
	if crashes {
		r = m.crash(r, (*disk.Sim).Reboot)
	}
	schedule(3, time.Time{}, 30*time.Second)
	schedule(4, wall().Add(30*time.Second), 0)
	pass(20 * time.Second)
	if r.counts().Scheduled < 3 {
		t.Fatalf("after a jump of %v, messages are early: %+v", jump, r.counts())
	}
	pass(15 * time.Second)
	r.want("the queue", r.drain(r.queue()), []int{0, 1, 3, 4})
	r.wantLog(0, 5)
}

func TestAJumpForwardEndsNoLeaseAndNoQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var skew atomic.Int64
		r := newHost(t, broker.Options{Clock: func() time.Time { return time.Now().Add(time.Duration(skew.Load())) }}).open()
		r.createOrders(api.TopicConfig{}, api.QueueConfig{Lease: 10 * time.Second, Grace: api.None})
		idle := must(r.CreateQueue(r.ctx, "idle", api.QueueConfig{ExpiresAfter: time.Minute}))
		r.publishEach(0, 1, 10)
		r.pull(r.queue(), 1)
		skew.Store(int64(time.Hour))
		pass(9 * time.Second)
		if _, err := idle.Info(r.ctx); err != nil || r.counts().Active != 1 {
			t.Fatalf("after the jump: %+v, and %v", r.counts(), err)
		}
		pass(3 * time.Second)
		if r.counts().Active != 0 {
			t.Fatalf("the lease does not run out: %+v", r.counts())
		}
	})
}
