package log

import (
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// Size returns the bytes of all the partition's blocks: unlike [Partition.Bytes],
// also those below the start that are pinned or not yet deleted.
func (p *Partition) Size() (bytes int64) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, seg := range p.segments {
		bytes += seg.size
	}
	return bytes
}

// Size returns the sum of the partitions' sizes.
func (s *Store) Size() (bytes int64) {
	s.partitions.RLock()
	all := slices.Collect(maps.Values(s.partitions.bySource))
	s.partitions.RUnlock()
	for _, p := range all {
		bytes += p.Size()
	}
	return bytes
}

// Bytes returns the stored size of the blocks from the start on. After the start
// has moved it reads the disk once, and if that fails counts the start's segment
// in full.
func (p *Partition) Bytes() int64 {
	p.mu.RLock()
	start, live := p.live()
	if len(live) == 0 {
		p.mu.RUnlock()
		return 0
	}
	first, total := live[0], int64(0)
	for _, seg := range live {
		total += seg.size
	}
	p.mu.RUnlock()
	if oldest, err := p.findOldest(first, start); err == nil {
		total -= oldest.position
	}
	return total
}

// Count returns how many records can be read from an offset on. It leaves out the
// offsets that [Partition.Skip] has left unused.
func (p *Partition) Count(from record.Offset) (n int64) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	start, live := p.live()
	for _, seg := range live {
		n += max(0, int64(seg.end-max(seg.base, start, from)))
	}
	return n
}
