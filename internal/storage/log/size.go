package log

import (
	"maps"
	"slices"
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
