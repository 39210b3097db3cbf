package broker_test

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// A node of the earlier release would not know of the bound, and so delete the queue whatever it holds.
func TestABoundedDeletionWaitsForFormat2(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{Format: format.V1}).open()
		r.createQueue("orders", api.QueueConfig{})
		ok(r.publishBatch(0, 2, 0))
		if err := r.DeleteQueue(r.ctx, "orders", api.DeleteQueueOptions{AtMost: new(int64(2))}); err == nil || errors.Is(err, api.ErrNotEmpty) {
			t.Fatalf("got %v", err)
		}
		must(r.queue().Purge(r.ctx, api.PurgeOptions{All: true, AtMost: new(int64(2))}))
		ok(r.DeleteQueue(r.ctx, "orders", api.DeleteQueueOptions{AtMost: new(int64(0))}))
	})
}
