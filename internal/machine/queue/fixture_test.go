package queue

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// fixture is one queue, with a clock that the test moves.
type fixture struct {
	t     testing.TB
	state *state.Store
	store *Store
	pins  pinCounts
	q     *Queue
	now   record.Time
}

type pinCounts map[Ref]int

func (p pinCounts) Pin(source record.Source, offset record.Offset, count int) {
	for i := range record.Offset(count) {
		p[Ref{source, offset + i}]++
	}
}

func (p pinCounts) Unpin(source record.Source, offset record.Offset, count int) {
	for i := range record.Offset(count) {
		ref := Ref{source, offset + i}
		p[ref]--
		if p[ref] == 0 {
			delete(p, ref)
		}
	}
}

func (p pinCounts) AddPins(source record.Source, offsets []record.Offset, each int64) {
	if !slices.IsSorted(offsets) {
		panic("a log is given offsets that do not rise")
	}
	for _, offset := range offsets {
		ref := Ref{source, offset}
		p[ref] += int(each)
		if p[ref] == 0 {
			delete(p, ref)
		}
	}
}

func newFixture(t testing.TB, config api.QueueConfig) *fixture {
	t.Helper()
	config, err := setting.ResolveQueue(config, setting.Queue.Defaults())
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{t: t, pins: pinCounts{}, now: record.TimeOf(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))}
	f.state, err = state.Open(state.NewMemory(nil))
	if err != nil {
		t.Fatal(err)
	}
	f.store = NewStore(f.state, f.pins)
	f.q = f.store.Open(1, config)
	return f
}

func (f *fixture) restart() {
	f.store.Save()
	limit := f.store.MemoryLimit
	f.store = NewStore(f.state, f.pins)
	f.store.MemoryLimit = limit
	f.q = f.store.Open(1, f.q.Whole())
	if f.store.Err() != nil {
		f.t.Fatal(f.store.Err())
	}
}

// advance lets time pass, and ticks only when the queue asks for it.
func (f *fixture) advance(by time.Duration) {
	for f.now = f.now.Add(by); f.q.NextTick() != 0 && f.q.NextTick() <= f.now; {
		f.q.Tick(f.now)
	}
}

func (f *fixture) pull(limit int) (refs []Ref, receipts []api.Receipt) {
	grants, _ := f.q.Pull(f.now, 1, "worker", limit)
	for _, g := range grants {
		for i := range g.Count {
			refs = append(refs, g.Ref(int(i)))
			receipts = append(receipts, Receipt(f.q.ID(), 1, g.DeliverySeq+DeliverySeq(i)))
		}
	}
	return refs, receipts
}

func (f *fixture) sweep(s Sweep) (count int64) {
	for !s.Done() {
		count += f.q.Step(f.now, &s)
	}
	return count
}

func (f *fixture) entries(states StateSet) (entries []Entry) {
	var cursor Cursor
	for {
		e, ok := f.q.Next(&cursor, states, math.MaxInt32)
		if !ok {
			return entries
		}
		entries = append(entries, e)
	}
}
