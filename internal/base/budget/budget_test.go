package budget

import "testing"

func TestHoardersAreRefusedAndOthersGoOn(t *testing.T) {
	const limit = 100 * Free
	pool := NewPool(limit)
	hoarders := make([]Account, 5)
	for i := range hoarders {
		hoarders[i].Pool = pool
	}
	for size := int64(Free); size < limit; size += Free {
		for i := range hoarders {
			hoarders[i].Cover(size)
		}
	}
	if used := pool.Used(); used != limit/2 {
		t.Fatalf("the hoarders hold %d of %d", used, limit)
	}
	modest := Account{Pool: pool}
	if !modest.Cover(8*Free) || modest.Cover(20*Free) {
		t.Error("a newcomer should get a sixth of the other half, and no more")
	}
	modest.Shrink(Free)
	for i := range hoarders {
		hoarders[i].Close()
		hoarders[i].Cover(2 * Free)
	}
	if used := pool.Used(); used != 0 || !modest.Cover(limit/2) {
		t.Errorf("%d bytes are still held after all were given back", used)
	}
}

func TestTheLimitHoldsHoweverManyAsk(t *testing.T) {
	const limit = 64 * Free
	pool := NewPool(limit)
	for range 1000 {
		a := Account{Pool: pool}
		for size := int64(Free); a.Cover(size); size += Free {
			if pool.Used() > limit {
				t.Fatalf("%d bytes are held, past the limit of %d", pool.Used(), limit)
			}
		}
	}
}
