package machine

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/internal/machine/table/keyindex"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Only the first slice of a wide namespace has groups. So when retention passes offsets that had no
// message, any other slice notes where they were, for the first to keep them out of its groups' gaps.

const (
	// maxEmptiedMarks bounds those of a partition, and maxNewMarks those that one truncation adds.
	maxEmptiedMarks = 1024
	maxNewMarks     = maxEmptiedMarks / 2
)

// Emptied tells which offsets before a partition's start had no message when retention passed them,
// because compaction had removed it or a repair had skipped it. It has a mark where each run of them
// begins, and one where the last ends. If marks have been left out, it is still exact at the others.
type Emptied []EmptiedMark

// EmptiedMark counts those before an offset.
type EmptiedMark struct {
	Offset record.Offset
	Count  int64
}

// Code lists its fields. Each mark is written as its distance from the one before.
func (e *Emptied) Code(c *codec.Coder) {
	var last EmptiedMark
	codec.Slice(c, (*[]EmptiedMark)(e), func(c *codec.Coder, mark *EmptiedMark) {
		step := EmptiedMark{mark.Offset - last.Offset, mark.Count - last.Count}
		codec.Int(c, &step.Offset)
		codec.Int(c, &step.Count)
		last = EmptiedMark{last.Offset + step.Offset, last.Count + step.Count}
		if c.Reading() {
			*mark = last
		}
	})
}

// End returns the offset after the last of them.
func (e Emptied) End() record.Offset {
	if len(e) == 0 {
		return 0
	}
	return e[len(e)-1].Offset
}

// From keeps what tells of an offset and the later ones.
func (e Emptied) From(offset record.Offset) Emptied {
	if e.End() <= offset {
		return nil
	}
	return e[max(e.firstAfter(offset)-1, 0):]
}

func (e Emptied) firstAfter(offset record.Offset) int {
	index, _ := slices.BinarySearchFunc(e, offset+1, func(m EmptiedMark, o record.Offset) int { return cmp.Compare(m.Offset, o) })
	return index
}

// before counts those before an offset. Where marks have been left out, that is an upper bound.
func (e Emptied) before(offset record.Offset) int64 {
	next := e.firstAfter(offset)
	if next == 0 {
		return 0
	}
	last := e[next-1]
	if next == len(e) {
		return last.Count
	}
	return min(last.Count+int64(offset-last.Offset), e[next].Count)
}

// with adds those of a later range.
func (e Emptied) with(from, to record.Offset, count int64) Emptied {
	if count <= 0 {
		return e
	}
	total := e.before(from)
	return append(e[:max(len(e)-1, 0)], EmptiedMark{from, total}, EmptiedMark{to, total + count})
}

// thinned leaves out every other one of the older marks, until the rest fit.
func (e Emptied) thinned() Emptied {
	for len(e) > maxEmptiedMarks {
		older, kept := len(e)-maxNewMarks, 0
		for i := 0; i < older; i += 2 {
			e[kept] = e[i]
			kept++
		}
		e = slices.Delete(e, kept, older)
	}
	return e
}

func emptiedKey(source record.Source) state.Key {
	return state.Meta.Key().Text("emptied").Uint64(uint64(source.Log)).Uint32(source.Partition)
}

// Emptied returns that of one of the slice's own partitions.
func (v View) Emptied(source record.Source) (e Emptied) {
	v.m.state.Load(emptiedKey(source), e.Code)
	return e
}

// markEmptied precedes [Machine.passEmptied], which pays for the pages that both read.
func (m *Machine) markEmptied(span Span, budget keyindex.Budget) {
	t, survivors := m.topics[span.Source.Log], m.keys.Survivors(span.Source)
	compacted := max(span.Next, min(span.End, survivors.Horizon))
	if budget.Spent() {
		compacted = span.Next
	}
	if m.slice.IsFirst() || (compacted == span.Next && len(t.skipped) == 0) {
		return
	}
	known := m.View().Emptied(span.Source)
	e, fits := slices.Clone(known).withRuns(survivors, span.Next, compacted)
	if !fits {
		e = known.withSteps(survivors, span.Next, compacted, budget+maxNewMarks)
	}
	for _, s := range t.skipped {
		if from, to := max(s.Next, compacted), min(s.End, span.End); s.Source == span.Source {
			e = e.with(from, to, int64(to-from))
		}
	}
	if e.End() > span.Next {
		e = e.thinned()
		m.state.Save(emptiedKey(span.Source), e.Code)
	}
}

// withRuns adds each run that compaction has removed from a range, unless there are too many.
func (e Emptied) withRuns(survivors keyindex.Survivors, from, to record.Offset) (_ Emptied, fits bool) {
	seen := 0
	for first, end := range survivors.Stretches(from, to) {
		seen++
		if seen == maxNewMarks {
			return nil, false
		}
		e, from = e.with(from, first, int64(first-from)), end
	}
	return e.with(from, to, int64(to-from)), true
}

// withSteps counts them in equal parts of the range instead.
func (e Emptied) withSteps(survivors keyindex.Survivors, from, to record.Offset, budget keyindex.Budget) Emptied {
	for step := (to-from)/maxNewMarks + 1; from < to; from += step {
		end := min(from+step, to)
		e = e.with(from, end, int64(end-from)-survivors.CountBetween(from, end, &budget))
	}
	return e
}
