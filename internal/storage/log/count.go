package log

import "github.com/fanlog/fanlog/internal/storage/record"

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
