package log

import (
	"errors"
	"math"
	"math/rand/v2"
	"sort"

	"github.com/fanlog/fanlog/internal/storage/disk"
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
	d, err := r.writeDraft()
	if err == nil && d != nil {
		err = r.marks.install(d)
	}
	return errors.Join(err, s.files.remove(seg.stem+draftSuffix))
}

// writeDraft returns nil if nothing would be gained.
func (r *Rebuild) writeDraft() (*draft, error) {
	seg := r.marks.segment
	v, err := seg.view()
	if err != nil {
		return nil, err
	}
	defer v.close()
	if d, err := r.copySound(v, func([]byte, int64) error { return nil }); d == nil {
		return nil, err
	}
	files, name := v.store.files, seg.stem+draftSuffix
	if err := files.remove(name); err != nil {
		return nil, err
	}
	d, err := r.copySound(v, func(p []byte, at int64) error { return files.write(name, orCreate, p, at) })
	if d == nil || err != nil {
		return nil, err
	}
	return d, files.use(name, mustExist, disk.File.Sync)
}

func (r *Rebuild) copySound(v view, write func(p []byte, at int64) error) (*draft, error) {
	w := draftWriter{segment: v.segment, out: gatherer{write: write}, next: v.segment.base}
	gained := false
	for e, err := range v.walk(v.firstMark(), v.writtenEnd()) {
		if err != nil {
			return nil, err
		}
		if b := e.decode(); b != nil {
			w.add(b)
			continue
		}
		blocks, whole := r.replacements(e)
		gained = gained || whole || len(blocks) > 0
		next := e.first()
		for _, b := range blocks {
			if r.needsAny(next, b.Base) {
				w.addDamage(e, b.Base)
			}
			w.add(b)
			next = b.End()
		}
		if r.needsAny(next, e.end) {
			w.addDamage(e, e.end)
		}
	}
	if !gained {
		return nil, nil
	}
	return w.finish()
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

// draftWriter writes a draft, and stops at the first error.
type draftWriter struct {
	segment *segment
	out     gatherer
	slots   slotList
	next    record.Offset
	err     error
}

func (w *draftWriter) add(b *record.Block) {
	at := mark{w.next, w.out.end(), b.Time}
	if w.err == nil {
		w.err = w.out.add(w.segment, b)
	}
	w.slots.cover(at, w.out.end())
	w.next = b.End()
}

// addDamage keeps the offsets up to the next block damaged, where they would otherwise
// read as deleted. It writes a byte that begins no header, and what is left of the body.
func (w *draftWriter) addDamage(e extent, upTo record.Offset) {
	at := mark{w.next, w.out.end(), e.time}
	w.out.buf = append(append(w.out.buf, 0), e.body...)
	w.slots.cover(at, w.out.end())
	w.next = upTo
}

func (w *draftWriter) finish() (*draft, error) {
	d := &draft{size: w.out.end(), edition: 1 + rand.Uint32N(math.MaxUint32), slots: w.slots}
	w.out.buf = w.segment.appendTrailer(w.out.buf, d.edition, d.size)
	return d, errors.Join(w.err, w.out.flush())
}
