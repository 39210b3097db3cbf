package log

import (
	"errors"
	"slices"
	"sort"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// oldestBlock remembers where the start was last found, because retention asks
// about it all the time and it seldom moves.
type oldestBlock struct {
	start record.Offset
	mark
}

// OffsetAt returns the first offset from the start on whose broker time is t or
// later, or End if there is none.
func (p *Partition) OffsetAt(t record.Time) (record.Offset, error) {
	// Times never fall, so what was true of an earlier start is true of this one.
	if known := p.oldest.Load(); known != nil && t <= known.time && !p.dropped.Load() {
		return p.Start(), nil
	}
	return p.seek(func(live []*segment) (*segment, goal) {
		i := sort.Search(len(live), func(i int) bool { return live[i].lastTime >= t })
		if i == len(live) {
			return nil, goal{}
		}
		return live[i], goal{past: func(m mark) bool { return m.time >= t }, timed: true}
	})
}

// OffsetWithin returns the lowest offset from the start on that begins a block
// and leaves at most that many bytes, or End if not even the last block fits.
func (p *Partition) OffsetWithin(bytes int64) (record.Offset, error) {
	return p.seek(func(live []*segment) (*segment, goal) {
		left := bytes
		for i, seg := range slices.Backward(live) {
			if position := seg.size - left; position > 0 || i == 0 {
				return seg, goal{past: func(m mark) bool { return m.position >= position }}
			}
			left -= seg.size
		}
		return nil, goal{}
	})
}

// live returns the start and the segments that reach past it, under p.mu.
func (p *Partition) live() (record.Offset, []*segment) {
	start := p.Start()
	return start, p.segments[sort.Search(len(p.segments), func(i int) bool { return p.segments[i].end > start }):]
}

// seek returns the offset of the first block past a goal. Given the live
// segments, choose picks the goal and the segment to look in, or none for End.
func (p *Partition) seek(choose func(live []*segment) (*segment, goal)) (record.Offset, error) {
	for !p.dropped.Load() {
		p.mu.RLock()
		start, live := p.live()
		seg, g := choose(live)
		end := p.End()
		p.mu.RUnlock()
		if seg == nil {
			return end, nil
		}
		o, err := p.seekIn(seg, start, g)
		if !errors.Is(err, ErrGone) {
			return max(o, p.Start()), err
		}
	}
	return 0, ErrGone
}

func (p *Partition) seekIn(seg *segment, start record.Offset, g goal) (record.Offset, error) {
	first, err := p.findOldest(seg, start)
	if err != nil || g.past(first) {
		return first.offset, err
	}
	_, after, err := seg.straddle(g)
	return after.offset, err
}

// findOldest returns the mark of a segment's first block from the start on.
func (p *Partition) findOldest(seg *segment, start record.Offset) (mark, error) {
	if start <= seg.base {
		return mark{seg.base, 0, seg.firstTime}, nil
	}
	if known := p.oldest.Load(); known != nil && known.start == start {
		return known.mark, nil
	}
	m, _, err := seg.straddle(goal{past: func(m mark) bool { return m.offset > start }, timed: true})
	if err == nil && p.Start() == start {
		p.oldest.Store(&oldestBlock{start, m})
	}
	return m, err
}

// straddle returns the last block short of a goal, which the segment's first
// must be, and the first block past it, or else the segment's end.
func (seg *segment) straddle(g goal) (before, after mark, err error) {
	v, err := seg.view()
	if err != nil {
		return before, after, err
	}
	defer v.close()

	if n := sort.Search(len(v.buffered), func(i int) bool { return g.past(v.buffered[i].mark()) }); n > 0 {
		after = (mark{v.end, v.size, v.lastTime})
		if n < len(v.buffered) {
			after = v.buffered[n].mark()
		}
		return v.buffered[n-1].mark(), after, nil
	}
	before, after, err = v.bracket(g)
	if err != nil {
		return before, after, err
	}
	for e, err := range v.walk(before, after) {
		if err != nil || g.past(e.mark) {
			return before, e.mark, err
		}
		before = e.mark
	}
	return before, after, nil
}
