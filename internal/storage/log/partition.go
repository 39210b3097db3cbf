package log

import (
	"fmt"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Partition is one sequence of blocks.
//
// Always: 0 <= start <= end, and segments hold every offset between the two,
// but for those that a repair has skipped or compaction has emptied.
type Partition struct {
	store  *Store
	source record.Source
	folder string

	start, end, pinned atomic.Int64
	horizon            atomic.Int64
	dropped            atomic.Bool
	oldest             atomic.Pointer[oldestBlock]

	// mu guards segments and their shapes. The writer reads without it what
	// only the writer changes.
	mu       sync.RWMutex
	segments []*segment

	runs []*run // guarded by the block cache

	// The writer's.
	changed  bool // since the last Freeze
	appended bool // since the last Tidy

	hasFolder bool // durably; the keeper's
}

// Source names the partition.
func (p *Partition) Source() record.Source { return p.source }

// Start returns the first offset that retention keeps.
func (p *Partition) Start() record.Offset { return record.Offset(p.start.Load()) }

// End returns the offset that the next record will get.
func (p *Partition) End() record.Offset { return record.Offset(p.end.Load()) }

// Pinned returns the number of pins.
func (p *Partition) Pinned() int64 { return p.pinned.Load() }

// Append adds b, whose base must be End. It only buffers: see [Store.Ripe].
func (p *Partition) Append(b *record.Block) {
	if b.Base != p.End() || p.dropped.Load() {
		panic(fmt.Sprintf("log: block at %d appended to %s, which ends at %d or was dropped", b.Base, p.folder, p.End()))
	}
	if b.Len() == 0 {
		return
	}
	s := p.store
	size := s.buffers.storedSize(b)
	var z zone
	if !b.Hidden {
		z = zoneOf(b.Base, b)
	}

	p.mu.Lock()
	seg := p.active()
	if seg == nil {
		seg = newSegment(p, b)
		p.segments = append(p.segments, seg)
	}
	if _, grown := s.grown[seg]; !grown {
		s.grown[seg] = seg.size
	}
	seg.buffered = append(seg.buffered, bufferedBlock{b, seg.size})
	if !b.Hidden {
		seg.timestamps.add(z, seg.size, size)
	}
	seg.size += size
	seg.end, seg.lastTime = b.End(), b.Time
	seg.sealed = seg.size >= s.segmentBytes
	p.end.Store(int64(seg.end))
	s.buffers.add(seg, b)
	p.mu.Unlock()

	p.appended = true
	seg.markChanged()
	s.steps++
	s.cache.extend(p, b)
}

// active returns the segment that takes appends, if there is one.
func (p *Partition) active() *segment {
	if n := len(p.segments); n > 0 && !p.segments[n-1].sealed {
		return p.segments[n-1]
	}
	return nil
}

// SetStart moves the start forward, as far as End at most. A sealed segment that
// is wholly below it and has no pins is deleted by the next checkpoint.
func (p *Partition) SetStart(o record.Offset) {
	o = min(o, p.End())
	if o > p.Start() {
		p.start.Store(int64(o))
		p.markChanged()
	}
}

// Pin adds a reference to each of n offsets from o on, which keeps them past the
// start. A record below the start that a checkpoint saw unpinned may be gone.
func (p *Partition) Pin(o record.Offset, n int) { p.addPins(o, o+record.Offset(n), 1) }

// Unpin takes back what Pin added. On a dropped partition both do nothing.
func (p *Partition) Unpin(o record.Offset, n int) { p.addPins(o, o+record.Offset(n), -1) }

func (p *Partition) addPins(from, to record.Offset, each int64) {
	for from < to && !p.dropped.Load() {
		seg := p.segmentToPin(from)
		upTo := min(to, seg.end)
		seg.addPins(each * int64(upTo-from))
		from = upTo
	}
}

// AddPins adds so many references to each of some rising offsets, or takes them back if that is negative.
func (p *Partition) AddPins(offsets []record.Offset, each int64) {
	for len(offsets) > 0 && !p.dropped.Load() {
		seg, n := p.segmentToPin(offsets[0]), len(offsets)
		if offsets[n-1] >= seg.end {
			n, _ = slices.BinarySearch(offsets, seg.end)
		}
		seg.addPins(each * int64(n))
		offsets = offsets[n:]
	}
}

func (p *Partition) segmentToPin(o record.Offset) *segment {
	seg := p.segmentOf(o)
	if seg == nil {
		panic(fmt.Sprintf("log: offset %d of %s is referred to but not held", o, p.folder))
	}
	return seg
}

func (seg *segment) addPins(n int64) {
	seg.partition.pinned.Add(n)
	seg.pins += n
	if seg.pins < 0 {
		panic(fmt.Sprintf("log: %s is unpinned more often than pinned", seg.stem))
	}
	seg.markChanged()
}

// segmentOf returns the segment whose range holds o, or nil.
func (p *Partition) segmentOf(o record.Offset) *segment {
	i := len(p.segments) - 1
	if i > 0 && o < p.segments[i].base {
		i = sort.Search(i, func(i int) bool { return p.segments[i].base > o }) - 1
	}
	if i < 0 || o < p.segments[i].base || o >= p.segments[i].end {
		return nil
	}
	return p.segments[i]
}

func (p *Partition) markChanged() {
	if !p.changed {
		p.changed = true
		p.store.changed = append(p.store.changed, p)
	}
}

// discard takes segments out of use, and leaves their files to a checkpoint.
func (p *Partition) discard(unwanted func(*segment) bool) {
	s := p.store
	p.mu.Lock()
	defer p.mu.Unlock()
	p.segments = slices.DeleteFunc(p.segments, func(seg *segment) bool {
		if !unwanted(seg) {
			return false
		}
		seg.gone.Store(true)
		s.buffers.release(seg, seg.size)
		s.cache.purge(p, seg.base, seg.end)
		if seg.hasFiles {
			s.deletions[string(segmentKey(p.source, seg.base))] = &deletion{partition: p, segment: seg}
		}
		return true
	})
}
