package keyindex

import (
	"iter"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Survivors tells which offsets of a partition compaction has left. A state that cannot be read
// seems to have none, so ask it for its error before anything is deleted.
type Survivors struct {
	saved  state.Reader
	source record.Source
	Progress
}

// SavedSurvivors are those of a checkpoint or a snapshot.
func SavedSurvivors(saved state.Reader, src record.Source) Survivors {
	s := Survivors{saved: saved, source: src}
	if value, _ := saved.Get(progressKey(src)); codec.Decode(value, s.code) != nil {
		s.Progress = Progress{} // which leaves every offset
	}
	return s
}

// AllSaved yields those of each partition that has a horizon.
func AllSaved(saved state.Reader) iter.Seq2[record.Source, Survivors] {
	return func(yield func(record.Source, Survivors) bool) {
		for key := range saved.Scan(state.Compactions.Key(), state.Compactions.Key()) {
			src := record.Source{Log: logOf(key), Partition: lastPartition(key)}
			if len(key) != len(progressKey(src)) {
				continue
			}
			if s := SavedSurvivors(saved, src); s.Horizon > 0 && !yield(src, s) {
				return
			}
		}
	}
}

// pages yields the stored ones that reach into a range of offsets.
func (s Survivors) pages(from, to record.Offset) iter.Seq[*page] {
	return func(yield func(*page) bool) {
		if from >= to {
			return
		}
		for key, stored := range s.saved.Scan(offsetKey(s.source, pageTag, pageBase(from)), listKey(s.source, pageTag)) {
			if base := lastOffset(key); base >= to || !yield(decodePage(base, stored)) {
				return
			}
		}
	}
}

// Stretches yields the first offset and the end of each stretch that is left of a range.
func (s Survivors) Stretches(from, to record.Offset) iter.Seq2[record.Offset, record.Offset] {
	return func(yield func(from, to record.Offset) bool) {
		compacted := min(to, s.Horizon)
		for p := range s.pages(from, compacted) {
			for first := p.next(from); first < min(p.end(), compacted); {
				end := first + 1
				for end < compacted && p.has(end) {
					end++
				}
				if !yield(first, end) {
					return
				}
				first = p.next(end)
			}
		}
		if rest := max(from, s.Horizon); rest < to {
			yield(rest, to)
		}
	}
}

// maxCountedPages bounds the work of a count.
const maxCountedPages = 16

// Count returns how many are left from an offset up to the horizon. From far below the horizon,
// other than the start, that is an upper bound.
func (s Survivors) Count(from record.Offset) (n int64) {
	if from <= s.trimmed {
		return s.kept
	}
	counted := 0
	for p := range s.pages(from, s.Horizon) {
		if counted == maxCountedPages {
			return min(s.kept, n+int64(s.Horizon-p.base))
		}
		n, counted = n+p.count(from, s.Horizon), counted+1
	}
	return n
}

// CountBetween returns how many are left of a range below the horizon. It takes the offsets
// that its budget does not reach for survivors.
func (s Survivors) CountBetween(from, to record.Offset, budget *Budget) (n int64) {
	for p := range s.pages(from, to) {
		if !budget.Take() {
			return n + int64(to-max(from, p.base))
		}
		n += p.count(from, to)
	}
	return n
}

// EndOfLast returns the offset after the last survivor of a range below the horizon, or the range's
// start if it has none. In a long range it may stop at an earlier survivor.
func (s Survivors) EndOfLast(from, to record.Offset) record.Offset {
	end, seen := from, 0
	for p := range s.pages(from, to) {
		for o := p.next(from); o < min(to, p.end()); o = p.next(o + 1) {
			end = o + 1
		}
		seen++
		if seen == 4*maxCountedPages {
			break
		}
	}
	return end
}

// Window is a copy of the survivors from one offset up to another, for use without a lock.
type Window struct {
	From, To record.Offset
	page     *page
}

// Window reaches to the end of the next page that has any, or to the horizon.
func (s Survivors) Window(from record.Offset) Window {
	for p := range s.pages(from, s.Horizon) {
		return Window{from, min(p.end(), s.Horizon), p}
	}
	return Window{From: from, To: s.Horizon}
}

// Next returns the first survivor from an offset on, or else To.
func (w Window) Next(o record.Offset) record.Offset {
	if w.page == nil {
		return w.To
	}
	return min(w.page.next(o), w.To)
}

// Has reports whether an offset is one of its survivors.
func (w Window) Has(o record.Offset) bool { return w.page != nil && w.page.has(o) }
