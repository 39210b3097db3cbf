package live

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/rules/route"
)

func TestStalledSubscribersShareOneBudget(t *testing.T) {
	const limit, stalled, rounds = 8 << 20, 10, 200
	hub := Hub{Pool: budget.NewPool(limit)}
	selector, err := route.Compile(route.Spec{Filters: []string{"#"}})
	if err != nil {
		t.Fatal(err)
	}
	buffers := make([]*Buffer, stalled+1)
	for i := range buffers {
		buffers[i] = NewBuffer(1<<30, nil)
		defer hub.Subscribe("ns", selector, buffers[i])()
	}
	reader, burst := buffers[stalled], make([]api.Record, 50)
	for i := range burst {
		burst[i] = api.Record{Topic: "t", Value: make([]byte, 8<<10)}
	}
	for range rounds {
		hub.Deliver("ns", burst, nil, nil)
		if got, _ := reader.Receive(t.Context(), make([]api.Record, 100)); got != len(burst) {
			t.Fatalf("the subscriber that reads got %d of %d", got, len(burst))
		}
	}
	var held int64
	for _, b := range buffers[:stalled] {
		held += b.used.Load()
		if kept, _ := b.Receive(t.Context(), make([]api.Record, rounds*len(burst))); int64(kept)+b.Dropped() != int64(rounds*len(burst)) {
			t.Errorf("%d kept and %d dropped are not all that was published", kept, b.Dropped())
		}
	}
	if held > limit+stalled*budget.Free || hub.Pool.Used() != 0 {
		t.Errorf("the stalled held %d bytes of %d, and %d after reading", held, limit, hub.Pool.Used())
	}
}
