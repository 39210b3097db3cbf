package log

import (
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// zoneBytes is about how much of a segment one zone covers, and so what a seek reads.
const zoneBytes = 1 << 20

// zone is the offsets [from, to), and bounds on their records' timestamps. Those are the
// producers', so they are in no order.
type zone struct {
	from, to       record.Offset
	oldest, newest record.Time
}

// zoneOf is for a block that follows the offset from.
func zoneOf(from record.Offset, b *record.Block) zone {
	z := zone{from, b.End(), math.MaxInt64, math.MinInt64}
	for i := range b.Len() {
		t := b.Timestamp(i)
		z.oldest, z.newest = min(z.oldest, t), max(z.newest, t)
	}
	return z
}

func (z zone) join(next zone) zone {
	return zone{z.from, next.to, min(z.oldest, next.oldest), max(z.newest, next.newest)}
}

// zoneMap is a segment's index of timestamps. Its zones are consecutive and reach the
// segment's end, but those at the start may be missing: see [segment.completeZones]. It is
// saved at the end of the segment's state, where format 1 ignores it, as varints:
//
//	first offset  (count  oldest  newest)...
type zoneMap struct {
	zones []zone
	whole zone // all of them joined
}

func (m *zoneMap) append(z zone) {
	if len(m.zones) == 0 {
		m.whole = z
	}
	m.zones, m.whole = append(m.zones, z), m.whole.join(z)
}

// add takes the zone of a block that has so many bytes at a position.
func (m *zoneMap) add(z zone, position, size int64) {
	if last := len(m.zones) - 1; last >= 0 && position/zoneBytes == (position+size)/zoneBytes {
		m.zones[last], m.whole = m.zones[last].join(z), m.whole.join(z)
	} else {
		m.append(z)
	}
}

func (m *zoneMap) encode(dst []byte) []byte {
	if len(m.zones) > 0 {
		dst = binary.AppendVarint(dst, int64(m.whole.from))
	}
	for _, z := range m.zones {
		dst = append(dst, encodeNumbers(int64(z.to-z.from), int64(z.oldest), int64(z.newest))...)
	}
	return dst
}

// decodeZones returns none unless they reach end, which a repair may have moved.
func decodeZones(data []byte, end record.Offset) (m zoneMap) {
	var z zone
	data, ok := decodeNumbers(data, (*int64)(&z.to))
	for ok && len(data) > 0 {
		var count int64
		data, ok = decodeNumbers(data, &count, (*int64)(&z.oldest), (*int64)(&z.newest))
		z.from, z.to = z.to, z.to+record.Offset(count)
		m.append(z)
	}
	if !ok || z.to != end {
		return zoneMap{}
	}
	return m
}

// zonedFrom returns where the segment's zones begin, under its partition's lock.
func (seg *segment) zonedFrom() record.Offset {
	if len(seg.timestamps.zones) == 0 {
		return seg.end
	}
	return seg.timestamps.whole.from
}

// completeZones reads the blocks that have no zone, as those that format 1 has written. The
// next checkpoint saves the result, so each is read for this once.
func (seg *segment) completeZones() error {
	p := seg.partition
	v, err := seg.view()
	if err != nil {
		return err
	}
	defer v.close()
	p.store.rebuilding.Lock()
	defer p.store.rebuilding.Unlock()
	p.mu.RLock()
	upTo := seg.zonedFrom()
	p.mu.RUnlock()
	if upTo == seg.base {
		return nil
	}
	var found zoneMap
	// A block that is damaged or missing may turn out to have any timestamp.
	unknown := zone{seg.base, upTo, math.MinInt64, math.MaxInt64}
	for e, err := range v.extents() {
		if err != nil {
			return err
		}
		if e.offset >= upTo {
			break
		}
		z := unknown
		z.to = min(e.end, upTo)
		if b := e.decode(); b != nil {
			z = zoneOf(e.offset, b)
		}
		found.add(z, e.position, e.size)
		unknown.from = z.to
	}
	if unknown.from < upTo {
		found.append(unknown)
	}
	p.mu.Lock()
	for _, z := range seg.timestamps.zones {
		found.append(z)
	}
	seg.timestamps = found
	p.mu.Unlock()
	p.store.spent.addRewritten(seg)
	return nil
}

// zonesWhere returns the zones that are wanted. If a zone is, so must be any that it is part of.
func (seg *segment) zonesWhere(wanted func(zone) bool) (zones []zone, complete bool) {
	seg.partition.mu.RLock()
	defer seg.partition.mu.RUnlock()
	if wanted(seg.timestamps.whole) {
		zones = slices.DeleteFunc(slices.Clone(seg.timestamps.zones), func(z zone) bool { return !wanted(z) })
	}
	return zones, seg.zonedFrom() == seg.base
}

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
