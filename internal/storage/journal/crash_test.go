package journal

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

var seeds = flag.Uint64("seeds", 20, "how many workloads to cut at every step")

// life runs a journal through crashes and remembers what it was promised.
type life struct {
	random  *rand.Rand
	disk    *disk.Sim
	options Options

	entries     map[Index]Entry
	term        uint64 // differs for each entry, so that no old one can pass
	applied     Index
	least, most Index // the bounds on Last after a crash
}

func newLife(seed uint64) *life {
	return &life{
		random:  rand.New(rand.NewPCG(seed, 0)),
		disk:    disk.NewSim(seed),
		options: Options{SegmentBytes: 4 << 10 << (seed % 3), Replicated: seed%4 == 0},
		entries: map[Index]Entry{},
	}
}

// run opens the journal, checks it, does some work, and perhaps closes it.
func (l *life) run(operations int) error {
	j, err := Open(l.disk, dir, l.applied, l.options)
	if err != nil {
		return err
	}
	if j.First() > l.applied+1 || j.Last() < l.least || j.Last() > l.most {
		return fmt.Errorf("opened with %d to %d; applied is %d and the end should be %d to %d", j.First(), j.Last(), l.applied, l.least, l.most)
	}
	l.least, l.most = j.Last(), j.Last()
	for i := j.First(); i <= j.Last(); i++ {
		if e, err := j.Read(i); err != nil || !same(e, l.entries[i]) {
			return errors.Join(fmt.Errorf("entry %d is not the one that was appended", i), err)
		}
	}
	for range operations {
		if err := l.operate(j); err != nil {
			return err
		}
	}
	if l.random.IntN(3) == 0 {
		return l.synced(j.Close())
	}
	return nil
}

func (l *life) synced(err error) error {
	if err == nil {
		l.least = l.most
	}
	return err
}

func (l *life) operate(j *Journal) error {
	switch n := l.random.IntN(40); {
	case n < 18:
		return l.append(j)
	case n < 19:
		if err := l.synced(j.Sync()); err != nil {
			return err
		}
		return l.flipLastEntry(j)
	case n < 27:
		return l.synced(j.Sync())
	case n < 31:
		l.applied = max(l.applied, l.least-min(l.least, Index(l.random.IntN(3))))
		return j.TrimFront(l.applied)
	case n < 34:
		l.disk.SetCapacity(l.disk.Used() + l.random.Int64N(1500))
		defer l.disk.SetCapacity(-1)
		return errors.Join(l.append(j), l.append(j))
	case n < 36:
		return j.Shrink()
	case n < 38:
		from := l.applied + 1 + Index(l.random.Uint64N(uint64(l.most-l.applied+1)))
		return l.cutBack(j.TrimBack, from)
	case n < 39:
		if l.options.Replicated && l.random.IntN(2) == 0 {
			l.applied = l.most + 1000
			l.least, l.most = l.applied, l.applied
		}
		return l.cutBack(j.Reset, l.applied+1)
	case l.random.IntN(4) == 0:
		l.disk.FailNextSync()
	}
	return nil
}

// flipLastEntry expects a start to notice a flipped bit in the entry just synced, and mends it.
func (l *life) flipLastEntry(j *Journal) error {
	if l.least <= l.applied {
		return nil
	}
	at := must(j.locate(l.least))
	name, bit := segmentName(at.segment.number), 8*at.start+l.random.Int64N(8*(at.end-at.start))
	if err := l.disk.FlipBit(name, bit); err != nil {
		return err
	}
	verdict, err := Inspect(l.disk, dir, l.applied, l.options)
	if err == nil && verdict.Damage == nil {
		return fmt.Errorf("a flipped bit in entry %d is not noticed", l.least)
	}
	return errors.Join(err, l.disk.FlipBit(name, bit))
}

func (l *life) cutBack(cut func(Index) error, next Index) error {
	l.least = min(l.least, next-1)
	err := cut(next)
	if err == nil {
		l.most = next - 1
	}
	return err
}

// append uses few sizes, so that new frames often end where old ones begin.
func (l *life) append(j *Journal) error {
	batch := make([]Entry, 1+l.random.IntN(3))
	if j.Last() != l.most {
		return nil // An Append has just failed for good.
	}
	for n := range batch {
		l.term++
		l.most++
		batch[n] = entry(l.most, l.term, []int{16, 464, 464, 976}[l.random.IntN(4)])
		l.entries[l.most] = batch[n]
	}
	err := j.Append(batch...)
	if errors.Is(err, disk.ErrFull) {
		l.most -= Index(len(batch))
		return nil
	}
	return err
}

// crash ends a run by a power cut or by the death of the process alone.
func (l *life) crash() {
	if l.random.IntN(3) == 0 {
		l.disk = l.disk.Restart()
	} else {
		l.disk = l.disk.Reboot()
	}
}

func TestCrashAtAnyStepKeepsEveryPromise(t *testing.T) {
	for seed := range *seeds {
		for step, reached := 1, true; reached; step++ {
			l := newLife(seed)
			run := func(cutAfter, operations int) {
				l.disk.CutAfter(cutAfter)
				err := l.run(operations)
				if err != nil && !errors.Is(err, disk.ErrPowerCut) && !errors.Is(err, disk.ErrSyncFailed) {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
			}
			run(step, 60)
			reached = l.disk.Steps() >= step
			// Recovery is cut short too, and so is the work that follows it.
			for _, within := range []int{14, 14, 30, 30} {
				l.crash()
				run(1+l.random.IntN(within), l.random.IntN(8))
			}
			l.disk = l.disk.Reboot()
			if err := l.run(0); err != nil {
				t.Fatalf("seed %d, step %d: %v", seed, step, err)
			}
		}
	}
}

func TestOpenSavesWhatAFailedSyncLeftInTheCache(t *testing.T) {
	for seed := range uint64(20) {
		d := disk.NewSim(seed)
		j := grow(must(Open(d, dir, 0, small)), 1)
		check(j.Append(entry(2, 1, 100), entry(3, 1, 100)))
		d.FailNextSync()
		if j.Sync() == nil {
			t.Fatal("the sync did not fail")
		}
		d = d.Restart()
		wantGrown(t, must(Open(d, dir, 0, small)), 1, 3)
		wantGrown(t, must(Open(d.Reboot(), dir, 0, small)), 1, 3)
	}
}

func TestFullDiskRefusesAnAppendAndNothingMore(t *testing.T) {
	for room := int64(0); room < 3000; room += 37 {
		d := disk.NewSim(uint64(room))
		check(grow(must(Open(d, dir, 0, Options{})), 1).Close())
		j := must(Open(d, dir, 0, Options{}))
		d.SetCapacity(d.Used() + room)
		if err := j.Append(entry(2, 9, 100), entry(3, 9, 3000)); !errors.Is(err, disk.ErrFull) {
			t.Fatalf("with room for %d bytes Append returned %v", room, err)
		}
		d = d.Reboot()
		j = must(Open(d, dir, 0, Options{}))
		wantGrown(t, j, 1, 1)
		if err := j.Append(entry(2, 9, 3000)); !errors.Is(err, disk.ErrFull) {
			t.Fatalf("with room for %d bytes Append returned %v", room, err)
		}
		d.SetCapacity(-1)
		wantGrown(t, grow(j, 2), 1, 3)
	}
}
