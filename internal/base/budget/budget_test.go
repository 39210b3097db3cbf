package budget

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestHoardersAreRefusedAndOthersGoOn(t *testing.T) {
	const limit = 100 * Small
	pool := NewPool(limit)
	hoarders := make([]Account, 5)
	for i := range hoarders {
		hoarders[i].Pool = pool
	}
	for size := int64(Small); size < limit; size += Small {
		for i := range hoarders {
			hoarders[i].Cover(size)
		}
	}
	if used := pool.Used(); used > limit/2 || used < limit/2-5*Free {
		t.Fatalf("the hoarders hold %d of %d", used, limit)
	}
	modest := Account{Pool: pool}
	if !modest.Cover(8*Small) || modest.Cover(20*Small) {
		t.Error("a newcomer should get a sixth of the other half, and no more")
	}
	modest.Shrink(Free)
	for i := range hoarders {
		hoarders[i].Close()
		hoarders[i].Cover(2 * Small)
	}
	if used := pool.Used(); used != 0 || !modest.Cover(limit/2) {
		t.Errorf("%d bytes are still held after all were given back", used)
	}
}

func TestAClosedHolderGivesBackAllAndGetsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, leaving := NewPool(100<<20), new(Holder)
		first, second, other := pool.NewRequest(leaving), pool.NewRequest(leaving), pool.NewRequest(new(Holder))
		if !first.Hold(40<<20) || !second.Hold(40<<20) {
			t.Fatal("an empty pool has refused")
		}
		served := make(chan error)
		go func() { served <- other.Need(t.Context(), 50<<20) }()
		synctest.Wait()
		pool.CloseHolder(leaving)
		if err := <-served; err != nil {
			t.Errorf("the call that waited got %v", err)
		}
		other.Reset()
		for _, r := range []*Request{first, second, pool.NewRequest(leaving)} {
			if r.Cover(Small) || r.Hold(Small) || r.Claim(Small) || !IsExhausted(r.Await(t.Context(), Small)) {
				t.Error("an account of a closed holder was charged")
			}
		}
		if used := pool.Used(); used != 0 {
			t.Errorf("%d bytes are still charged", used)
		}
	})
}

func TestTheLimitHoldsHoweverManyAsk(t *testing.T) {
	const limit = 64 * Small
	pool := NewPool(limit)
	for range 1000 {
		a := Account{Pool: pool}
		for size := int64(Small); a.Cover(size); size += Small {
			if pool.Used() > limit {
				t.Fatalf("%d bytes are held, past the limit of %d", pool.Used(), limit)
			}
		}
	}
}

func TestTheLargestStalledHolderMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100 << 20)
		hold := func(bytes int, stalled bool) *Request {
			h := new(Holder)
			r := pool.NewRequest(h)
			h.Evict = r.Close
			if err := r.Need(t.Context(), bytes); err != nil {
				t.Fatal(err)
			}
			if stalled {
				h.Stall()
			}
			return r
		}
		busy, large, small := hold(50<<20, false), hold(30<<20, true), hold(10<<20, true)
		hold(20<<20, false)
		if busy.granted.Load() == 0 || large.granted.Load() != 0 || small.granted.Load() == 0 || pool.Usage().Evicted != 1 {
			t.Errorf("only the larger of the stalled should have gone: %+v", pool.Usage())
		}
		start := time.Now()
		if err := pool.NewRequest(nil).Need(t.Context(), 40<<20); !IsExhausted(err) || time.Since(start) > patience+evictionPause {
			t.Errorf("with nobody left to evict, got %v after %v", err, time.Since(start))
		}
		if err := pool.NewRequest(nil).Need(t.Context(), 200<<20); !errors.Is(err, api.ErrTooLarge) {
			t.Errorf("what can never fit got %v", err)
		}
	})
}

func TestThoseWhoHoldAndWantMoreDoNotBlockEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, start := NewPool(100<<20), time.Now()
		var served atomic.Int32
		var all sync.WaitGroup
		requests := make([]*Request, 9)
		for i := range requests {
			requests[i] = pool.NewRequest(new(Holder))
			if err := requests[i].Need(t.Context(), 10<<20); err != nil {
				t.Fatal(err)
			}
		}
		for _, r := range requests {
			all.Go(func() {
				defer r.Close()
				if r.Need(t.Context(), 30<<20) == nil {
					served.Add(1)
				}
			})
		}
		all.Wait()
		if u := pool.Usage(); served.Load() == 0 || time.Since(start) > 0 || u.Used != 0 || u.Peak > u.Limit {
			t.Errorf("%d were served after %v: %+v", served.Load(), time.Since(start), u)
		}
	})
}

func TestOneWhoComesAfterAFloodIsServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(100 << 20)
		var flood sync.WaitGroup
		for range 400 {
			flood.Go(func() {
				h := new(Holder)
				r := pool.NewRequest(h)
				h.Evict = r.Close
				if r.Need(t.Context(), 40<<20) == nil {
					h.Stall()
				}
			})
		}
		synctest.Wait()
		start := time.Now()
		if err := pool.NewRequest(nil).Need(t.Context(), 40<<20); err != nil || time.Since(start) > 2*stallTime {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
		flood.Wait()
	})
}
