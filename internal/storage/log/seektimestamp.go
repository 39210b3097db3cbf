package log

import (
	"errors"
	"iter"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// SeekTimestamp returns the first offset from the start on whose record has a timestamp
// of t or later, and that timestamp. If there is none, it returns an offset at which the
// partition has ended during the call, and zero. Damaged records count by the broker's time.
func (p *Partition) SeekTimestamp(t record.Time) (record.Offset, record.Time, error) {
	end := p.End()
	for z, err := range p.zones(func(z zone) bool { return z.newest >= t }) {
		if err != nil {
			return 0, 0, err
		}
		if o, timestamp, err := p.seekInZone(z, t); timestamp != 0 || err != nil {
			return o, timestamp, err
		}
	}
	if p.dropped.Load() {
		return 0, 0, ErrGone
	}
	return max(end, p.Start()), 0, nil
}

// seekInZone returns a timestamp of zero if it finds nothing.
func (p *Partition) seekInZone(z zone, t record.Time) (record.Offset, record.Time, error) {
	for next := max(z.from, p.Start()); next < z.to; next = max(next, p.Start()) {
		b, err := p.Read(next)
		damage, damaged := errors.AsType[*DamageError](err)
		switch {
		case damaged:
			stored, err := p.OffsetAt(t)
			if err != nil || stored < damage.To {
				return max(next, stored), t, err
			}
			next = damage.To
			continue
		case errors.Is(err, ErrGone) && next < p.Start():
			continue
		case b == nil:
			return 0, 0, err
		}
		for i := b.Find(next); i < b.Len(); i++ {
			if timestamp := b.Timestamp(i); timestamp >= t {
				return b.Offset(i), timestamp, nil
			}
		}
		next = b.End()
	}
	return 0, 0, nil
}

// EndOfTimestamps returns an offset from which on no record has a timestamp in [since, until).
func (p *Partition) EndOfTimestamps(since, until record.Time) (end record.Offset, _ error) {
	for z, err := range p.zones(func(z zone) bool { return z.newest >= since && z.oldest < until }) {
		if err != nil {
			return 0, err
		}
		end = z.to
	}
	return end, nil
}

// zones yields the wanted zones of the live segments, in order.
func (p *Partition) zones(wanted func(zone) bool) iter.Seq2[zone, error] {
	return func(yield func(zone, error) bool) {
		p.mu.RLock()
		_, live := p.live()
		live = slices.Clone(live)
		p.mu.RUnlock()
		for _, seg := range live {
			zones, complete := seg.zonesWhere(wanted)
			if !complete {
				if err := seg.completeZones(); err != nil && !errors.Is(err, ErrGone) {
					yield(zone{}, err)
					return
				}
				zones, _ = seg.zonesWhere(wanted)
			}
			for _, z := range zones {
				if !yield(z, nil) {
					return
				}
			}
		}
	}
}
