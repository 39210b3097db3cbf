package log

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// wantDamage checks that a range is reported, and that all else can be read.
func (f *fixture) wantDamage(from, to record.Offset) {
	f.t.Helper()
	p := f.Partition(orders)
	f.wantReadable(p, 0, from)
	f.wantReadable(p, to, p.End())
	var damage *DamageError
	err := readOne(p, from)
	if !errors.As(err, &damage) || !errors.Is(err, api.ErrDamaged) || *damage != (DamageError{f.disk.Path(firstSegment + logSuffix), from, to}) {
		f.t.Fatalf("reading offset %d gives %v, want damage up to %d", from, err, to)
	}
	if o, err := p.OffsetAt(timeOf(from)); o != from || err != nil {
		f.t.Fatalf("a seek to the damage at %d gives %d, %v", from, o, err)
	}
}

func TestAnyFlippedByteCostsOnlyItsBlock(t *testing.T) {
	for _, victim := range []int{0, 49, 99} {
		f := newFixture(t, disk.NewMemory(), Options{})
		from := f.fill(victim, 2, 500).Bytes()
		to := f.fill(1, 2, 5).Bytes()
		f.fill(99-victim, 2, 500)
		f.checkpoint()
		for at := from; at < to; at++ {
			flip := func(data []byte) []byte { data[at] ^= 1 << (at % 8); return data }
			f.edit(firstSegment+logSuffix, flip)
			if at%2 == 0 {
				f.check(f.disk.Remove(firstSegment + offsetsSuffix))
			}
			f.reopen()
			f.wantDamage(record.Offset(2*victim), record.Offset(2*victim+2))
			f.edit(firstSegment+logSuffix, flip)
		}
	}
}

func TestAPayloadCannotPassForABlock(t *testing.T) {
	f := newFixture(t, disk.NewMemory(), Options{})
	p := f.fill(1, 1, 10)
	from := p.Bytes()
	forged := blockOf(2, []byte("forged"))
	var payload []byte
	for _, salt := range []record.Salt{0, p.segments[0].salt(0), p.segments[0].salt(from)} {
		payload = append(forged.AppendHeader(payload, salt), forged.Body()...)
	}
	p.Append(blockOf(1, payload))
	f.fill(2, 1, 10)
	f.checkpoint()
	f.edit(firstSegment+logSuffix, func(data []byte) []byte { data[from]++; return data })
	f.reopen()
	f.wantDamage(1, 2)
}

func TestIndexesAreRebuilt(t *testing.T) {
	harms := map[string]func(f *fixture, name string){
		"missing":   func(f *fixture, name string) { f.check(f.disk.Remove(name)) },
		"zeroed":    func(f *fixture, name string) { f.edit(name, func(b []byte) []byte { clear(b); return b }) },
		"truncated": func(f *fixture, name string) { f.edit(name, func(b []byte) []byte { return b[:len(b)/2-1] }) },
		"empty":     func(f *fixture, name string) { f.edit(name, func([]byte) []byte { return nil }) },
	}
	for harmName, harm := range harms {
		for _, suffix := range []string{offsetsSuffix, timesSuffix} {
			t.Run(harmName+suffix, func(t *testing.T) {
				sim := disk.NewSim(1)
				f := newFixture(t, sim, Options{CacheBytes: 1})
				f.fill(300, 1, 1000)
				f.checkpoint()
				sound := f.contents(firstSegment + suffix)
				harm(f, firstSegment+suffix)
				for _, capacity := range []int64{sim.Used(), -1} {
					sim.SetCapacity(capacity)
					f.reopen()
					f.wantReadable(f.Partition(orders), 0, 300)
					if o, err := f.Partition(orders).OffsetAt(timeOf(290)); o != 290 || err != nil {
						t.Fatalf("OffsetAt = %d, %v", o, err)
					}
				}
				if !bytes.Equal(f.contents(firstSegment+suffix), sound) {
					t.Error("the index was not put right")
				}
			})
		}
	}
}

func TestAMissingOrShortSegmentStopsTheStartAndChangesNothing(t *testing.T) {
	for _, keep := range []int{-1, 0, 100} {
		sim := disk.NewSim(1)
		f := newFixture(t, sim, Options{SegmentBytes: 1000})
		p := f.fill(30, 1, 100)
		p.Pin(0, 30)
		p.SetStart(30)
		f.checkpoint()
		f.fill(2, 1, worthWriting)
		if keep < 0 {
			f.check(sim.Remove(firstSegment + logSuffix))
		} else {
			f.edit(firstSegment+logSuffix, func(data []byte) []byte { return data[:keep] })
		}
		steps := sim.Steps()
		if err := f.tryReopen(); !errors.Is(err, api.ErrDamaged) || !strings.Contains(err.Error(), firstSegment+logSuffix) {
			t.Errorf("Open = %v", err)
		}
		if sim.Steps() != steps {
			t.Error("Open changed the disk")
		}
	}
}

func TestFilesThatCannotBeAccountedForAreLeft(t *testing.T) {
	f := newFixture(t, disk.NewMemory(), Options{})
	f.fill(5, 1, 10)
	f.checkpoint()
	f.check(f.disk.MkdirAll("logs/older@3/0"))
	for _, name := range []string{"logs/.DS_Store", "logs/orders@7/0/notes", "logs/orders@7/0/00000000000000000002.log", "logs/older@3/0/00000000000000000000.log"} {
		f.check(disk.WriteFile(f.disk, name, []byte("mine")))
	}
	before := f.tree()
	f.reopen()
	if after := f.tree(); !slices.Equal(after, before) {
		t.Errorf("files went from %v to %v", before, after)
	}
}
