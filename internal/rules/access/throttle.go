package access

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

// throttle limits the rate of failures for any number of keys, in fixed memory.
// Keys that share a slot share its allowance, which errs on the strict side.
type throttle struct {
	burst    int           // failures that are allowed at once
	interval time.Duration // after which one more is

	mu   sync.Mutex
	seed maphash.Seed
	// forgiven is when each slot's failures will all have been forgotten, in
	// Unix nanoseconds. It is nil until the first failure.
	forgiven *[1 << 16]int64
}

// attempt is who tries to log in as whom.
type attempt struct{ host, user string }

func (t *throttle) slot(a attempt) *int64 {
	return &t.forgiven[uint16(maphash.Comparable(t.seed, a))]
}

// try reports whether an attempt may be made. If so, and if it fails, it counts it.
func (t *throttle) try(a attempt, now time.Time, fails bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.forgiven == nil {
		if !fails {
			return true
		}
		t.seed, t.forgiven = maphash.MakeSeed(), new([1 << 16]int64)
	}
	slot := t.slot(a)
	// A clock that was set back must not shut anyone out for long.
	owed := min(time.Duration(max(*slot-now.UnixNano(), 0)), time.Duration(t.burst)*t.interval)
	allowed := owed <= time.Duration(t.burst-1)*t.interval
	if allowed && fails {
		owed += t.interval
	}
	*slot = now.Add(owed).UnixNano()
	return allowed
}

// hostOf returns the part of an address that a client cannot change at will.
func hostOf(remote string) string {
	address, err := netip.ParseAddrPort(remote)
	if err != nil {
		return remote
	}
	host := address.Addr().Unmap()
	if host.Is6() {
		network, _ := host.Prefix(64)
		return network.String()
	}
	return host.String()
}
