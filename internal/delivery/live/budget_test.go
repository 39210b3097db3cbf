package live

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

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

func TestFiltersAreChargedForAsLongAsTheyAreSubscribed(t *testing.T) {
	hub := Hub{Pool: budget.NewPool(8 << 20)}
	filters := make([]string, 1000)
	for i := range filters {
		filters[i] = strconv.Itoa(i) + strings.Repeat("x", 1000)
	}
	selector, err := route.Compile(route.Spec{Filters: filters})
	if err != nil {
		t.Fatal(err)
	}
	first, second := NewBuffer(0, nil), NewBuffer(0, nil)
	cancelFirst, cancelSecond := hub.Subscribe("ns", selector, first), hub.Subscribe("ns", selector, second)
	if first.Err() != nil || !budget.IsExhausted(second.Err()) {
		t.Errorf("only one of them fits in half of the pool, and they got %v and %v", first.Err(), second.Err())
	}
	cancelFirst()
	cancelSecond()
	if used := hub.Pool.Used(); used != 0 {
		t.Errorf("%d bytes are still charged", used)
	}
}

func TestAStalledSubscriberGivesUpItsBacklogToACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hub := Hub{Pool: budget.NewPool(8 << 20)}
		selector, err := route.Compile(route.Spec{Filters: []string{"#"}})
		if err != nil {
			t.Fatal(err)
		}
		stalled := NewBuffer(0, nil)
		defer hub.Subscribe("ns", selector, stalled)()
		hub.Deliver("ns", slices.Repeat([]api.Record{{Topic: "t", Value: make([]byte, 1<<20)}}, 3), nil, nil)
		err = hub.Pool.NewRequest(nil).Need(t.Context(), 5<<20)
		synctest.Wait()
		if err != nil || stalled.Len() != 0 || stalled.Dropped() != 3 || hub.Dropped() != 3 {
			t.Errorf("the call got %v, and the subscriber has %d left and %d dropped", err, stalled.Len(), stalled.Dropped())
		}
	})
}

func TestABufferThatHasFailedIsChargedUntilItIsEmpty(t *testing.T) {
	selector, err := route.Compile(route.Spec{Filters: []string{"#"}})
	if err != nil {
		t.Fatal(err)
	}
	for name, empty := range map[string]func(*Buffer){
		"read":    func(b *Buffer) { _, _ = b.Receive(t.Context(), make([]api.Record, 3)) },
		"evicted": (*Buffer).dropAll,
		"closed":  func(b *Buffer) { b.Close() },
	} {
		hub, b := Hub{Pool: budget.NewPool(64 << 20)}, NewBuffer(0, nil)
		hub.Subscribe("ns", selector, b)
		hub.Deliver("ns", slices.Repeat([]api.Record{{Topic: "t", Value: make([]byte, 1<<20)}}, 3), nil, nil)
		b.Fail(nil)
		before := hub.Pool.Used()
		empty(b)
		if after := hub.Pool.Used(); before < 3<<20 || after != 0 {
			t.Errorf("%d bytes were charged before it was %s, and %d after", before, name, after)
		}
	}
}
