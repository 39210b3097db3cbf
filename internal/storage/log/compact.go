package log

import (
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Which records compaction has removed is decided elsewhere. A partition only knows below which
// offset there may be any, and frees their space by a [Rewrite].

// Horizon returns that offset.
func (p *Partition) Horizon() record.Offset { return record.Offset(p.horizon.Load()) }

// SetHorizon is the writer's. The horizon is not saved with the partition.
func (p *Partition) SetHorizon(o record.Offset) { p.horizon.Store(int64(o)) }

// Survivors yields the first offset and the end of each stretch that compaction has left of a
// range, as of the last committed checkpoint.
type Survivors func(from, to record.Offset) iter.Seq2[record.Offset, record.Offset]

// Compacted is a partition that has a horizon.
type Compacted struct {
	Source    record.Source
	Survivors Survivors
	// MaxLag, unless zero, is how long removed records may stay on disk, however few they are.
	MaxLag time.Duration
}

// compaction is what a segment keeps for being compacted.
type compaction struct {
	// removed counts the offsets whose records have gone. It is guarded by partition.mu.
	removed int64

	// The keeper's.
	emptied    bool      // so the next Freeze discards it
	wasteSince time.Time // when it was first seen to hold removed records
	// needed is its survivors and pins when it was last offered, plus one.
	needed int64
}

// shortestMaxLag keeps a trickle of updates from having a segment rewritten all the time.
const shortestMaxLag = 10 * time.Second

// Compactions gathers the segments of compacted partitions that are worth rewriting, as of the
// last committed checkpoint. It is the keeper's.
type Compactions struct {
	Store *Store
	Saved state.Reader
	Idle  bool
	// Room returns how large a new file may be.
	Room func() int64

	Offers Rewrites
	// Again, unless zero, is when a maximum lag calls for another look.
	Again time.Time
}

// Consider looks at one partition. A last segment that is worth it is sealed by the next
// [Store.Tidy], and offered after the checkpoint that follows.
func (c *Compactions) Consider(from Compacted) {
	p := c.Store.Partition(from.Source)
	if p == nil {
		return
	}
	p.mu.RLock()
	_, live := p.live()
	live = slices.Clone(live)
	p.mu.RUnlock()
	for _, seg := range live {
		key := segmentKey(p.source, seg.base)
		value, _ := c.Saved.Get(key)
		if saved, ok := p.decodeSegment(key, value); ok && seg.base < p.Horizon() && !c.Store.loans.has(seg.stem) {
			c.consider(seg, saved, from, int64(len(live)))
		}
	}
}

func (c *Compactions) consider(seg, saved *segment, from Compacted, segments int64) {
	held, survivors := int64(saved.end-saved.base)-saved.removed, int64(0)
	for first, end := range from.Survivors(saved.base, saved.end) {
		survivors += int64(end - first)
	}
	needed := survivors + saved.pins + 1
	if survivors >= held || needed == seg.needed {
		return
	}
	if !saved.sealed {
		// The bars rise with the number of segments, or a trickle would leave a great many small ones.
		const smallest = 1 << 10
		large := saved.size >= min(smallest, c.Store.sizeable())*segments*segments
		if c.isOverdue(seg, from.MaxLag, segments) || (large && isMuchLess(survivors, held)) {
			c.Store.spent.sealLater(seg)
		}
		return
	}
	// Pins may be on survivors, or many on one record, so only marks can tell. Those cost a pass over all queues.
	promising := isMuchLess(survivors, held) && (c.Idle || saved.pins < held) && (seg.needed == 0 || isMuchLess(needed, seg.needed) || saved.pins == 0)
	if overdue := c.isOverdue(seg, from.MaxLag, 1); overdue || promising {
		c.Offers = append(c.Offers, &Rewrite{segment: seg, pins: saved.pins, compacting: &compacting{c, from.Survivors, held, needed, overdue}})
	}
}

// isMuchLess reports whether a rewrite from so many records to so many pays.
func isMuchLess(after, before int64) bool { return 4*after <= 3*before }

func (c *Compactions) isOverdue(seg *segment, maxLag time.Duration, factor int64) bool {
	if maxLag <= 0 {
		return false
	}
	if seg.wasteSince.IsZero() {
		seg.wasteSince = time.Now()
	}
	due := seg.wasteSince.Add(max(maxLag, shortestMaxLag*time.Duration(factor)))
	overdue := !time.Now().Before(due)
	if !overdue && (c.Again.IsZero() || due.Before(c.Again)) {
		c.Again = due
	}
	return overdue
}

// compacting is what a rewrite keeps beside its marks, if it is for compaction.
type compacting struct {
	*Compactions
	survivors    Survivors
	held, needed int64
	overdue      bool
}

// compact keeps the survivors, and what queues refer to.
func (r *Rewrite) compact() error {
	seg, c := r.segment, r.compacting
	r.markSurvivors(c.survivors, seg.base)
	if err := c.Saved.Err(); err != nil {
		return err
	}
	switch {
	case r.unique == 0:
		seg.emptied = true
		c.Store.spent.addRewritten(seg)
	case isMuchLess(r.unique, c.held) || (c.overdue && r.unique < c.held):
		room, fits := c.Room(), false
		err := seg.replace(func(v view, d *draft) (_ bool, err error) {
			_, fits, err = r.copyUpTo(room, v, d)
			return fits, err
		})
		if err != nil && !errors.Is(err, ErrGone) {
			return errors.Join(err, c.Store.files.remove(seg.stem+draftSuffix))
		}
		if !fits {
			return nil
		}
		seg.partition.mu.Lock()
		seg.removed = int64(seg.end-seg.base) - r.unique
		seg.partition.mu.Unlock()
		seg.wasteSince = time.Time{}
	}
	seg.needed = c.needed
	return nil
}

func (r *Rewrite) markSurvivors(survivors Survivors, from record.Offset) {
	r.Mark(r.segment.base, 0)
	for first, end := range survivors(max(from, r.segment.base), r.segment.end) {
		r.Mark(first, int(end-first))
	}
}

// Source names the partition of the segment.
func (r *Rebuild) Source() record.Source { return r.marks.segment.partition.source }

// MarkSurvivors says that from the start on, only those are needed.
func (r *Rebuild) MarkSurvivors(survivors Survivors) {
	r.marks.markSurvivors(survivors, r.start)
	r.start = r.marks.segment.end
}

func (s *spentSegments) sealLater(seg *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wasteful = append(s.wasteful, seg)
}

// sealWasteful is the writer's, under the lock.
func (s *spentSegments) sealWasteful() {
	for _, seg := range s.wasteful {
		if !seg.gone.Load() {
			seg.sealed = true
			seg.markChanged()
		}
	}
	s.wasteful = nil
}
