package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// scatter takes some thousand messages of many keys through a queue, and returns them as they were pulled.
func (f *fixture) scatter(seed uint64, pull func(limit int) ([]Ref, []api.Receipt)) (pulled []Ref) {
	r := rand.New(rand.NewPCG(seed, 0))
	var offset record.Offset
	for range 30 {
		for range 300 {
			name := strconv.Itoa(r.IntN(pick(r, 3, 400)))
			run := Run{Source: onlySource, Offset: offset, Count: 1, Bytes: 100, Priority: pick[uint8](r, 0, 0, 0, 5), Tenant: HashTenant(name)}
			if f.q.Config.Order == api.OrderKey {
				run.Key = HashKey([]byte(strconv.Itoa(r.IntN(900))))
			}
			if r.IntN(50) == 0 {
				run.Expires = f.now.Add(time.Second)
			}
			f.q.Add(f.now, run, 0)
			f.store.Trim()
			offset++
		}
		f.now = f.now.Add(time.Second)
		first := f.q.NextDeliverySeq()
		refs, _ := pull(200)
		pulled = append(pulled, refs...)
		f.store.Trim()
		all := Receipts{Queue: uint32(f.q.ID()), Epoch: 1, First: first, End: f.q.NextDeliverySeq()}
		f.q.Settle(f.now, &Settlement{Verb: pick(r, Complete, Complete, Release), Receipts: []Receipts{all}})
	}
	return pulled
}

var scattered = map[string]api.QueueConfig{
	"fair":           {FairBy: "key"},
	"capped":         {FairBy: "key", MaxActiveEach: 2},
	"keyed":          {Order: api.OrderKey},
	"fair and keyed": {FairBy: "key", Order: api.OrderKey},
}

func TestOnePullHandsOutWhatSinglePullsWould(t *testing.T) {
	for name, config := range scattered {
		t.Run(name, func(t *testing.T) {
			together, singly := newFixture(t, config), newFixture(t, config)
			want := singly.scatter(1, func(limit int) (refs []Ref, _ []api.Receipt) {
				for range limit {
					one, _ := singly.pull(1)
					refs = append(refs, one...)
				}
				return refs, nil
			})
			if got := together.scatter(1, together.pull); !slices.Equal(got, want) || len(got) < 3000 {
				t.Errorf("large pulls gave %d messages, which are not the %d of single ones", len(got), len(want))
			}
		})
	}
}

func TestSavedPagesDoNotDependOnWhatWasInMemory(t *testing.T) {
	for name, config := range scattered {
		t.Run(name, func(t *testing.T) {
			saved := func(memory int) map[string]string {
				f := newFixture(t, config)
				f.store.MemoryLimit = memory
				f.scatter(2, f.pull)
				f.store.Save()
				pages := map[string]string{}
				for key, page := range f.state.Scan(state.QueuePages.Key(), state.QueuePages.Key()) {
					pages[string(key)] = string(page)
				}
				return pages
			}
			if kept, trimmed := saved(DefaultMemoryLimit), saved(64<<10); !maps.Equal(kept, trimmed) {
				t.Errorf("%d pages were saved from memory, which are not the %d of a store with little", len(kept), len(trimmed))
			}
		})
	}
}
