package broker_test

import (
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestPurgeByIDFindsEveryCopyThatAReplayMade(t *testing.T) {
	r := newHost(t, broker.Options{}).open()
	r.createOrders(api.TopicConfig{}, api.QueueConfig{})
	first := must(r.Publish(r.ctx, numbered(0, 10)))
	must(r.queue().Replay(r.ctx, api.ReplayOptions{Since: time.Unix(1, 0)}))
	second := must(r.Publish(r.ctx, numbered(1, 10)))
	r.publishEach(2, 3, 10)
	if purged := must(r.queue().Purge(r.ctx, api.PurgeOptions{IDs: []api.ID{first.ID, second.ID}})); purged != 3 {
		t.Errorf("%d messages are purged", purged)
	}
	r.want("the queue", r.drain(r.queue()), []int{2})
}
