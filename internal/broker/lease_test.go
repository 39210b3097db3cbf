package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestExtendRevivesAsManyDelayedMessagesAsFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{}).open()
		q := r.createQueue("orders", api.QueueConfig{MaxActive: 3, Lease: time.Second})
		ok(r.publishBatch(0, 4, 10))
		_, late := r.pull(q, 3)
		pass(2 * time.Second)
		r.pull(q, 1)
		ok(q.Extend(r.ctx, 0, late...))
		if c := r.counts(); c.Active != 3 || c.Delayed != 1 {
			t.Errorf("the counts are %+v", c)
		}
		ok(q.Complete(r.ctx, late...))
	})
}

func TestLongerLeaseBringsNoSilentConsumerBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{}).open()
		q := r.createQueue("orders", api.QueueConfig{Access: api.AccessExclusive, Lease: time.Second})
		must(q.Pull(r.ctx, api.PullOptions{Consumer: "silent"}))
		pass(time.Minute)
		ok(q.Alter(r.ctx, func(c *api.QueueConfig) error { c.Lease = time.Hour; return nil }))
		r.publishEach(0, 1, 10)
		r.want("the next consumer", r.drain(q), []int{0})
	})
}
