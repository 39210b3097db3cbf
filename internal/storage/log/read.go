package log

import (
	"context"
	"errors"
	"sort"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Read returns the verified block that holds o, even below the start, or nil if o
// is at the end or past it. For a record that has been deleted it returns a later
// block, a block with a gap there, or [ErrGone]. It passes over the holes that a
// repair has left.
//
// For a damaged record it waits until the replicas have been asked, so the caller must
// hold no lock. If that does not mend it, it returns [ErrMending] while one of them may
// have a copy, and otherwise a [*DamageError].
func (p *Partition) Read(o record.Offset) (*record.Block, error) {
	const maxWaits = 3
	for waits := 0; ; waits++ {
		b, err := p.readStored(o)
		if err == nil || p.store.replicas == nil {
			return b, err
		}
		damage, damaged := errors.AsType[*DamageError](err)
		if !damaged {
			return nil, err
		}
		if waits == maxWaits {
			return nil, DamageLeft{*damage, errNotTried}.Err()
		}
		left, isRecent := p.store.damaged.recentlyLeft(damage.File, o)
		if isRecent {
			return nil, left.Err()
		}
		p.store.damaged.awaitAttempt(context.Background(), damage.File)
	}
}

func (p *Partition) readStored(o record.Offset) (*record.Block, error) {
	b, err := p.readSegment(o)
	for errors.Is(err, ErrGone) && o >= p.Start() && !p.dropped.Load() {
		o = p.afterHole(o)
		b, err = p.readSegment(o)
	}
	return b, err
}

func (p *Partition) readSegment(o record.Offset) (*record.Block, error) {
	if b := p.store.cache.find(p, o); b != nil {
		return b, nil
	}
	p.mu.RLock()
	seg, end := p.segmentOf(o), p.End()
	p.mu.RUnlock()
	if seg == nil {
		if o >= end && !p.dropped.Load() {
			return nil, nil
		}
		return nil, ErrGone
	}
	v, err := seg.view()
	if err != nil {
		return nil, err
	}
	defer v.close()
	if o >= v.writtenEnd().offset {
		return v.buffered[sort.Search(len(v.buffered), func(i int) bool { return v.buffered[i].End() > o })].Block, nil
	}
	return v.load(o)
}

const maxLoadingBytes = 16 << 20

// load reads the block for o from the file, and caches it with its sound
// neighbours, which the reader is likely to want next.
func (v view) load(o record.Offset) (*record.Block, error) {
	from, to, err := v.bracket(goal{past: func(m mark) bool { return m.offset > o }})
	if err != nil {
		return nil, err
	}
	// Readers learn what a block costs only once they have it, so only so much is loaded at once.
	weight := min(max(to.position-from.position, 0), maxLoadingBytes)
	_ = v.store.loading.Acquire(context.Background(), weight) // fails only with its context
	defer v.store.loading.Release(weight)
	if b := v.store.cache.find(v.segment.partition, o); b != nil {
		return b, nil
	}
	var (
		blocks []*record.Block
		first  = from.offset // that blocks answer for
		found  *record.Block
	)
	for e, err := range v.walk(from, to) {
		if err != nil {
			return nil, err
		}
		b := e.decode()
		if b == nil && found != nil {
			break
		}
		switch {
		case b == nil && o < e.end:
			return nil, v.damage(e)
		case b == nil:
			blocks, first = nil, e.end
			continue
		case found == nil && o < e.end:
			found = b
		}
		blocks = append(blocks, b)
	}
	if found == nil {
		return nil, ErrGone
	}

	p := v.segment.partition
	p.mu.RLock()
	defer p.mu.RUnlock()
	if !v.segment.gone.Load() {
		v.store.cache.insert(p, o, first, blocks)
	}
	return found, nil
}
