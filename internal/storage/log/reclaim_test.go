package log

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// offer passes retention over all of a partition, and returns what is offered.
func (f *fixture) offer(p *Partition) Rewrites {
	p.SetStart(p.End())
	f.Tidy(true)
	f.checkpoint()
	return f.Sparse()
}

func TestAnIdleLogShrinksToNothingAndKeepsItsEnd(t *testing.T) {
	f := newFixture(t, disk.NewMemory(), Options{SegmentBytes: 2000})
	p := f.fill(50, 2, 100)
	p.Pin(10, 30)
	f.offer(p)
	f.reopen()
	p = f.Partition(orders)
	f.wantReadable(p, 10, 40)
	if _, err := p.Read(90); !errors.Is(err, ErrGone) || p.Pinned() != 30 || p.Bytes() != 0 {
		t.Fatalf("read = %v, with %d pins and %d bytes", err, p.Pinned(), p.Bytes())
	}
	p.Unpin(10, 30)
	f.Tidy(true)
	f.checkpoint()
	f.reopen()
	if !slices.Equal(f.tree(), []string{"logs/orders@7/0"}) || f.Partition(orders).End() != 100 {
		t.Fatalf("left %v, ending at %d", f.tree(), f.Partition(orders).End())
	}
	f.wantReadable(f.fill(1, 1, 10), 100, 101)
}

func TestATrickleMakesFewSegments(t *testing.T) {
	f := newFixture(t, disk.NewMemory(), Options{})
	for range 500 {
		p := f.fill(1, 1, 100)
		p.Pin(p.End()-1, 1)
		p.SetStart(p.End())
		f.Tidy(true)
	}
	if n := len(f.Partition(orders).segments); n != 1 {
		t.Errorf("%d segments", n)
	}
}

func TestADroppedLogGoesAfterTheCheckpoint(t *testing.T) {
	f := newFixture(t, disk.NewMemory(), Options{SegmentBytes: 2000})
	p := f.fill(50, 1, 100)
	p.Pin(0, 1)
	f.checkpoint()
	f.Drop(orders)
	p.Unpin(0, 1)
	if _, err := p.Read(0); !errors.Is(err, ErrGone) || f.Partition(orders) != nil || len(f.tree()) == 0 {
		t.Fatalf("after Drop a read gives %v, with files %v", err, f.tree())
	}
	f.checkpoint()
	f.checkpoint()
	keys := 0
	for range f.state.Scan(nil, nil) {
		keys++
	}
	if len(f.tree()) != 0 || keys != 1 {
		t.Errorf("left files %v and %d keys", f.tree(), keys)
	}
}

func TestRecordsKeptByManyQueuesHoldLittle(t *testing.T) {
	sim := disk.NewSim(1)
	f := newFixture(t, sim, Options{})
	p := f.fill(100, 100, 100)
	for range 100 {
		p.Pin(9850, 100)
	}
	offers := f.offer(p)
	offers.MarkTimes(orders, 9850, 100, 40)
	for range 60 {
		offers.Mark(orders, 9850, 100)
		offers.Mark(record.Source{Log: 8}, 9850, 100)
	}
	if len(offers) != 1 {
		t.Fatalf("%d offers", len(offers))
	}
	f.check(offers[0].Run())
	if sim.Used() > 12_000 {
		t.Errorf("100 records hold %d bytes", sim.Used())
	}
	for range 2 {
		for _, o := range []record.Offset{0, 9849, 9950} {
			if err := readOne(f.Partition(orders), o); !errors.Is(err, ErrGone) {
				t.Errorf("offset %d gives %v", o, err)
			}
		}
		f.wantReadable(f.Partition(orders), 9850, 9950)
		f.reopen()
	}
}

func TestASegmentIsOfferedWhenLeftAloneAndAgainAtHalfItsPins(t *testing.T) {
	f := newFixture(t, disk.NewMemory(), Options{SegmentBytes: 100_000})
	p := f.fill(1, 1000, 100)
	p.Pin(0, 1000)
	p.SetStart(1000)
	for i, step := range []struct{ left, offers int }{{800, 0}, {400, 0}, {390, 1}, {390, 0}, {200, 0}, {195, 1}} {
		p.Unpin(record.Offset(step.left), int(p.Pinned())-step.left)
		f.checkpoint()
		if got := len(f.Sparse()); got != step.offers {
			t.Fatalf("step %d: %d offers, want %d", i, got, step.offers)
		}
	}
}

func TestARewriteInDoubtChangesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		pins, marks int
		damaged     bool
		want        error
	}{
		"a mark is missing": {pins: 2, marks: 1, want: ErrMarks},
		"a mark too many":   {pins: 2, marks: 3, want: ErrMarks},
		"little to save":    {pins: 70, marks: 70},
		"damage":            {pins: 1, marks: 1, damaged: true, want: api.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, disk.NewMemory(), Options{})
			f.fill(10, 10, 5000).Pin(0, c.pins)
			f.checkpoint()
			if c.damaged {
				f.edit(firstSegment+logSuffix, func(data []byte) []byte { data[300_000]++; return data })
				f.reopen()
			}
			before := f.contents(firstSegment + logSuffix)
			offers := f.offer(f.Partition(orders))
			offers.Mark(orders, 0, c.marks)
			if err := offers[0].Run(); !errors.Is(err, c.want) {
				t.Errorf("Run = %v, want %v", err, c.want)
			}
			if !bytes.Equal(before, f.contents(firstSegment+logSuffix)) || len(f.tree()) != 3 {
				t.Errorf("the files changed: %v", f.tree())
			}
		})
	}
}

func TestReadersRaceWithDeletingAndRewriting(t *testing.T) {
	const pinEvery = 50
	f := newFixture(t, disk.NewMemory(), Options{SegmentBytes: 100 << 10, CacheBytes: 64 << 10, OpenFiles: 2})
	p := f.Create(orders, "orders")
	var (
		stop    atomic.Bool
		readers sync.WaitGroup
	)
	defer readers.Wait()
	defer stop.Store(true)
	kept := func(o record.Offset) bool { return o%pinEvery == 0 && o/1000%2 == 0 }
	for reader := range record.Offset(3) {
		readers.Go(func() {
			for n := reader; !stop.Load(); n++ {
				o := p.End() - 1 - n*7%1500
				if err := readOne(p, o); err != nil && (!errors.Is(err, ErrGone) || o >= 0 && kept(o) || o >= p.Start()) {
					t.Errorf("offset %d: %v", o, err)
					return
				}
				_, errAt := p.OffsetAt(timeOf(o))
				_, errWithin := p.OffsetWithin(p.Bytes() / 2)
				if err := errors.Join(errAt, errWithin); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	var pinned []record.Offset
	for range 60 {
		for range 4 {
			o := p.End()
			f.fill(5, pinEvery/5, 500)
			if kept(o) {
				p.Pin(o, 1)
				pinned = append(pinned, o)
			}
		}
		p.SetStart(p.End() - 300)
		f.Tidy(true)
		f.checkpoint()
		offers := f.Sparse()
		for _, o := range pinned {
			offers.Mark(orders, o, 1)
		}
		for _, r := range offers {
			f.check(r.Run())
		}
	}
}
