package log

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// ErrMarks is matched by the error of a rewrite whose marks do not fit its pins.
var ErrMarks = errors.New("the references do not match the segment")

// Rewrite shrinks one segment to the records that are still referred to. The
// segment only counts its pins, so the caller has to say where they are.
type Rewrite struct {
	segment *segment
	pins    int64 // at the checkpoint
	// compacting is nil for a segment that retention has passed.
	compacting *compacting

	marks  int64
	needed []uint64 // a bit for each offset
	unique int64    // bits set
}

// Mark notes one reference, in the last committed checkpoint, to each of n
// offsets from o on. Those outside the segment are ignored.
func (r *Rewrite) Mark(o record.Offset, n int) { r.markTimes(o, n, 1) }

func (r *Rewrite) markTimes(o record.Offset, n, times int) {
	seg := r.segment
	if r.needed == nil {
		r.needed = make([]uint64, (seg.end-seg.base+63)/64)
	}
	for i, end := max(o, seg.base)-seg.base, min(o+record.Offset(n), seg.end)-seg.base; i < end; {
		inWord := min(64-i%64, end-i)
		mask := ^uint64(0) >> (64 - inWord) << (i % 64)
		r.marks += int64(inWord) * int64(times)
		r.unique += int64(bits.OnesCount64(mask &^ r.needed[i/64]))
		r.needed[i/64] |= mask
		i += inWord
	}
}

func (r *Rewrite) needs(o record.Offset) bool {
	i := o - r.segment.base
	return r.needed[i/64]>>(i%64)&1 != 0
}

// Run rewrites the segment if that at least halves it. It refuses unless the
// marks add up to the checkpoint's pins, and leaves a damaged segment as it is.
// A crash leaves the old file or the new, and the checkpoint is good for both.
func (r *Rewrite) Run() error {
	s := r.segment.partition.store
	if r.marks != r.pins {
		return r.mismatch("%d marks for %d pins", r.marks, r.pins)
	}
	if r.compacting != nil {
		return r.compact()
	}
	if r.unique == int64(r.segment.end-r.segment.base) {
		return nil
	}
	err := r.segment.replace(r.copyNeeded)
	if err == nil || errors.Is(err, ErrGone) {
		return nil
	}
	if !errors.Is(err, ErrMarks) && !errors.As(err, new(*DamageError)) {
		s.spent.offerAgain(r.segment)
	}
	return errors.Join(err, s.files.remove(r.segment.stem+draftSuffix))
}

func (r *Rewrite) mismatch(format string, got, want int64) error {
	return fmt.Errorf("%s is not rewritten: %w: %s", r.segment.file(), ErrMarks, fmt.Sprintf(format, got, want))
}

// copyNeeded writes the new file, and gives up once it is half the old one.
func (r *Rewrite) copyNeeded(v view, d *draft) (worthwhile bool, _ error) {
	found, fits, err := r.copyUpTo(v.size/2, v, d)
	if fits && found != r.unique {
		return false, r.mismatch("it holds %d of %d marked records", found, r.unique)
	}
	return fits, err
}

// copyUpTo copies and counts the marked records, unless they take more than so many bytes.
func (r *Rewrite) copyUpTo(most int64, v view, d *draft) (found int64, fits bool, _ error) {
	for b, err := range v.blocks() {
		if err != nil {
			return 0, false, err
		}
		kept := r.keep(b)
		if kept == nil {
			continue
		}
		d.add(kept)
		found += int64(kept.Len())
		if d.err != nil || d.out.end()+trailerSize > most {
			return 0, false, d.err
		}
	}
	return found, true, nil
}

// keep returns the needed part of b, or nil.
func (r *Rewrite) keep(b *record.Block) *record.Block {
	needed := func(i int) bool { return r.needs(b.Offset(i)) }
	for i := range b.Len() {
		if needed(i) {
			return b.Keep(needed)
		}
	}
	return nil
}
