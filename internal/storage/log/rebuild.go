package log

import (
	"errors"
	"sort"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Rebuild replaces a damaged segment whose replicas' blocks do not fit in its file,
// because it or they have been rewritten. The new file has its sound blocks, and of
// the damaged ones the records that are still needed. The steps are the keeper's:
//
//	Seal, a checkpoint, Mark each of that checkpoint's references, Run
type Rebuild struct {
	marks   Rewrite
	start   record.Offset   // of the partition, no later than the checkpoint's
	fetched []*record.Block // in order
}

// Seal ends appends to the segment. It counts as a call of the writer.
func (r *Rebuild) Seal() {
	seg := r.marks.segment
	r.start = seg.partition.Start()
	r.marks.Mark(seg.base, 0)
	if !seg.sealed && !seg.gone.Load() {
		seg.sealed = true
		seg.markChanged()
	}
}

// Mark notes a reference to each of n offsets from o on.
func (r *Rebuild) Mark(src record.Source, o record.Offset, n int) {
	if src == r.marks.segment.partition.source {
		r.marks.Mark(o, n)
	}
}

func (r *Rebuild) needs(o record.Offset) bool { return o >= r.start || r.marks.needs(o) }

func (r *Rebuild) needsAny(from, to record.Offset) bool {
	for o := from; o < to; o++ {
		if r.needs(o) {
			return true
		}
	}
	return false
}

// Run replaces the file, if that mends anything. What no replica had stays damaged.
// A crash leaves the old file or the new, and the checkpoint is good for both.
func (r *Rebuild) Run() error {
	seg, s := r.marks.segment, r.marks.segment.partition.store
	if s.loans.has(seg.stem) {
		return errors.New("a backup or a snapshot is reading the segment")
	}
	return errors.Join(seg.replace(r.copySound), s.files.remove(seg.stem+draftSuffix))
}

func (r *Rebuild) copySound(v view, d *draft) (gained bool, _ error) {
	for e, err := range v.extents() {
		if err != nil {
			return false, err
		}
		if b := e.decode(); b != nil {
			d.add(b)
			continue
		}
		blocks, whole := r.replacements(e)
		gained = gained || whole || len(blocks) > 0
		next := e.first()
		for _, b := range blocks {
			if r.needsAny(next, b.Base) {
				d.addDamage(e, b.Base)
			}
			d.add(b)
			next = b.End()
		}
		if r.needsAny(next, e.end) {
			d.addDamage(e, e.end)
		}
	}
	return gained, nil
}

// replacements returns the needed records of the blocks that were fetched for an
// extent, and whether those are all that are needed.
func (r *Rebuild) replacements(e extent) (blocks []*record.Block, whole bool) {
	next, whole := e.first(), true
	first := sort.Search(len(r.fetched), func(i int) bool { return r.fetched[i].Base >= next })
	for _, b := range r.fetched[first:] {
		if b.Base >= e.end {
			break
		}
		kept := b.Keep(func(i int) bool { return b.Offset(i) < e.end && r.needs(b.Offset(i)) })
		if kept.Len() == 0 || kept.Base < next || r.lacksAny(kept) {
			continue
		}
		whole = whole && !r.needsAny(next, kept.Base)
		blocks, next = append(blocks, kept), kept.End()
	}
	return blocks, whole && !r.needsAny(next, e.end)
}

// lacksAny reports whether a needed record falls in one of a block's gaps.
func (r *Rebuild) lacksAny(b *record.Block) bool {
	next := b.Base
	for i := range b.Len() {
		if r.needsAny(next, b.Offset(i)) {
			return true
		}
		next = b.Offset(i) + 1
	}
	return false
}

// first returns the lowest offset that an extent can have held.
func (e extent) first() record.Offset { return max(e.offset, e.stamp.Base) }
