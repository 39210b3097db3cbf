package queue

import (
	"runtime"
	"slices"
	"strconv"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func (f *fixture) addFor(tenant string, offset record.Offset) {
	f.q.Add(f.now, Run{Source: onlySource, Offset: offset, Count: 1, Bytes: 100, Tenant: HashTenant(tenant)}, 0)
	f.store.Trim()
}

func TestATenantsFirstMessagePassesAMillionOfAnother(t *testing.T) {
	const flood = 1_000_000
	f := newFixture(t, api.QueueConfig{FairBy: "key"})
	f.store.pins = uncounted{}
	for n := range record.Offset(flood) {
		f.addFor("large", n)
	}
	for n := range record.Offset(10) {
		f.addFor("small"+strconv.Itoa(int(n)), flood+n)
		if refs, _ := f.pull(2); !slices.Contains(refs, Ref{onlySource, flood + n}) {
			t.Fatalf("the next two are %v", refs)
		}
	}
}

func TestTenantsDoNotLiveInTheHeap(t *testing.T) {
	const tenants = 100_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	f := newFixture(t, api.QueueConfig{FairBy: "key", MaxActiveEach: 1})
	f.store.pins = uncounted{}
	for n := range tenants {
		f.addFor(strconv.Itoa(n), record.Offset(n))
	}
	f.pull(10)
	f.store.Save()
	// The state store stands for the disk, and stays.
	with := heap()
	runtime.KeepAlive(f.q)
	f.q, f.store = nil, nil
	if held := with - heap(); held > tenants {
		t.Errorf("the queue holds %d bytes", held)
	}
	runtime.KeepAlive(f.state)
}

func TestATenantAtItsCapIsServedAgainWhenItsConsumerLeaves(t *testing.T) {
	f := newFixture(t, api.QueueConfig{FairBy: "key", MaxActiveEach: 1, MaxAttempts: 1})
	f.addFor("a", 0)
	f.addFor("a", 1)
	f.q.Pull(f.now, 0, "ann", 2)
	if n := f.q.Available(); n != 0 {
		t.Fatalf("%d are available at the cap", n)
	}
	f.q.Leave(f.now, "ann")
	if n := f.q.Available(); n != 1 {
		t.Errorf("%d are available after the leave", n)
	}
}
