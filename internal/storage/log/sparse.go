package log

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// sizeable returns the size from which a segment is worth reclaiming in part.
func (s *Store) sizeable() int64 { return min(256<<10, s.segmentBytes/4) }

// Tidy seals the last segments that retention has passed, so that they can be
// deleted or rewritten. It spares a partition that was appended to since the
// last call, unless the caller says that all is idle.
func (s *Store) Tidy(idle bool) {
	for _, p := range s.partitions.bySource {
		if seg := p.active(); seg != nil && s.shouldSeal(seg, idle || !p.appended) {
			seg.sealed = true
			seg.markChanged()
		}
		p.appended = false
	}
	s.spent.mu.Lock()
	defer s.spent.mu.Unlock()
	s.spent.idle = idle
	s.spent.sealWasteful()
}

func (s *Store) shouldSeal(seg *segment, quiet bool) bool {
	p := seg.partition
	// The bar rises with the number of segments, or a trickle that nobody
	// consumes would leave a great many small ones.
	large := seg.size >= s.sizeable()*int64(len(p.segments))
	if p.Start() < seg.end {
		// A trickle never lets retention pass all of it.
		return large && p.Start()-seg.base > seg.end-p.Start()
	}
	return quiet && (large || seg.pins == 0)
}

// spentSegments is the segments that only pins kept at the last checkpoint.
type spentSegments struct {
	mu         sync.Mutex
	candidates map[*segment]*candidate
	rewritten  []*segment // since the last Freeze
	wasteful   []*segment // for the next Tidy to seal
	idle       bool       // as the last Tidy was told
}

// candidate is a spent segment's pins at three moments, 0 if there was none.
type candidate struct {
	saved   int64 // at the last checkpoint
	seen    int64 // at the last Sparse
	offered int64 // when it was last offered
}

// due reports whether it was never offered, or has lost half its pins since.
func (c *candidate) due() bool { return c.offered == 0 || c.saved <= c.offered/2 }

// settled tells a segment that is left alone from one that is being consumed, and
// will soon go whole.
func (c *candidate) settled() bool { return c.seen != 0 && c.saved >= c.seen-c.seen/8 }

func (s *spentSegments) update(pins map[*segment]int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for seg, n := range pins {
		if s.candidates[seg] == nil {
			s.candidates[seg] = &candidate{}
		}
		s.candidates[seg].saved = n
	}
	maps.DeleteFunc(s.candidates, func(seg *segment, _ *candidate) bool { return seg.gone.Load() })
}

func (s *spentSegments) takeRewritten() []*segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	rewritten := s.rewritten
	s.rewritten = nil
	return rewritten
}

func (s *spentSegments) addRewritten(seg *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rewritten = append(s.rewritten, seg)
}

// offerAgain takes back an offer that came to nothing by mishap.
func (s *spentSegments) offerAgain(seg *segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.candidates[seg]; c != nil {
		c.offered = 0
	}
}

func (seg *segment) looksSparse(pins int64) bool { return pins <= int64(seg.end-seg.base)/2 }

func (seg *segment) holds(bytes int64) bool {
	seg.partition.mu.RLock()
	defer seg.partition.mu.RUnlock()
	return seg.size >= bytes && !seg.gone.Load()
}

// Sparse offers the segments that may be worth rewriting, as of the last
// committed checkpoint. None is offered again until it has lost half its pins.
//
// Many pins may all be on a few records, so only marks can tell. But marking
// costs a pass over every reference, so such segments wait until all is idle or
// they are a good share of the whole, which keeps the cost linear in a backlog.
func (s *Store) Sparse() Rewrites {
	s.spent.mu.Lock()
	defer s.spent.mu.Unlock()
	var offers, doubtful Rewrites
	for seg, c := range s.spent.candidates {
		if c.due() && (s.spent.idle || c.settled()) && seg.holds(s.sizeable()) && !s.loans.has(seg.stem) {
			r := &Rewrite{segment: seg, pins: c.saved}
			if seg.looksSparse(c.saved) {
				offers = append(offers, r)
			} else {
				doubtful = append(doubtful, r)
			}
		}
		c.seen = c.saved
	}
	if s.spent.idle || len(offers) > 0 || 4*len(doubtful) >= len(s.spent.candidates) {
		offers = append(offers, doubtful...)
	}
	for _, r := range offers {
		s.spent.candidates[r.segment].offered = r.pins
	}
	return offers.With(nil)
}

// Rewrites is offered segments, sorted.
type Rewrites []*Rewrite

// With returns these and others together.
func (rs Rewrites) With(others Rewrites) Rewrites {
	all := slices.Concat(rs, others)
	slices.SortFunc(all, func(a, b *Rewrite) int { return a.compare(b.segment.partition.source, b.segment.base) })
	return all
}

// compare places r's segment before, around or after an offset.
func (r *Rewrite) compare(src record.Source, o record.Offset) int {
	own := r.segment.partition.source
	if own != src {
		return cmp.Or(cmp.Compare(own.Log, src.Log), cmp.Compare(own.Partition, src.Partition))
	}
	switch {
	case r.segment.end <= o:
		return -1
	case r.segment.base > o:
		return 1
	default:
		return 0
	}
}

// Mark notes one reference to each of n offsets from o on, in whichever of the
// segments they fall.
func (rs Rewrites) Mark(src record.Source, o record.Offset, n int) { rs.MarkTimes(src, o, n, 1) }

// MarkTimes is so many calls of Mark.
func (rs Rewrites) MarkTimes(src record.Source, o record.Offset, n, times int) {
	i, _ := slices.BinarySearchFunc(rs, o, func(r *Rewrite, o record.Offset) int { return r.compare(src, o) })
	for ; i < len(rs) && rs[i].compare(src, o+record.Offset(n)-1) <= 0; i++ {
		rs[i].markTimes(o, n, times)
	}
}
