package wide

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
)

// distantSlice has a queue of numbers, whose answers take a while to come back.
type distantSlice struct {
	Slice
	queue *distantQueue
}

func (distantSlice) IsRemote() bool                   { return true }
func (s distantSlice) SliceOfQueue(string) QueueSlice { return s.queue }

type distantQueue struct {
	api.Queue
	mu     sync.Mutex
	ready  []byte
	delays []time.Duration // of the next answers, and the last of all later ones
}

func (*distantQueue) Name() string { return "q" }

func (q *distantQueue) Pull(context.Context, api.PullOptions) (deliveries []api.Delivery, _ error) {
	q.mu.Lock()
	if len(q.ready) > 0 {
		deliveries, q.ready = []api.Delivery{{Receipt: api.Receipt{q.ready[0]}}}, q.ready[1:]
	}
	delay := q.delays[0]
	q.delays = q.delays[min(1, len(q.delays)-1):]
	q.mu.Unlock()
	time.Sleep(delay)
	return deliveries, nil
}

func (q *distantQueue) Release(_ context.Context, receipts ...api.Receipt) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ready = append(q.ready, receipts[0][0])
	slices.Sort(q.ready)
	return nil
}

func (q *distantQueue) Await(ctx context.Context, _ string, _ time.Duration) (bool, error) {
	time.Sleep(time.Millisecond)
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.ready) > 0, ctx.Err()
}

func TestASlowSliceKeepsItsOrderAndIsNotStarved(t *testing.T) {
	for name, delays := range map[string][]time.Duration{"once": {time.Second, time.Millisecond}, "always": {time.Second}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				slow := &distantQueue{ready: []byte{1, 2, 3}, delays: delays}
				busy := &distantQueue{ready: make([]byte, 1000), delays: []time.Duration{10 * time.Millisecond}}
				memory := NewMemory()
				defer memory.Close()
				q := Slices{Name: "n", Width: 2, Home: -1, Memory: memory, At: func(i int) Slice {
					return distantSlice{queue: []*distantQueue{slow, busy}[i]}
				}}.QueueNamed("q")
				var got []byte
				for range 500 {
					deliveries, err := q.Pull(t.Context(), api.PullOptions{Limit: 1, Wait: time.Minute})
					if err != nil {
						t.Fatal(err)
					}
					if number := deliveries[0].Receipt[0]; number > 0 {
						got = append(got, number)
					}
				}
				if !slices.Equal(got, []byte{1, 2, 3}) {
					t.Errorf("the slow slice gave %v beside a busy one, want 1, 2 and 3", got)
				}
				time.Sleep(time.Minute)
			})
		})
	}
}
