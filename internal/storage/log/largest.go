package log

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/record"
)

// LargestTimestamp returns that of the records from the start on, or zero if there are none.
// A zone's bound may be that of a record that has gone, so it only says which zones to read.
func (p *Partition) LargestTimestamp() (largest record.Time, _ error) {
	var zones []zone
	for z, err := range p.zones(func(z zone) bool { return z.newest > 0 }) {
		if err != nil {
			return 0, err
		}
		zones = append(zones, z)
	}
	slices.SortFunc(zones, func(a, b zone) int { return cmp.Compare(b.newest, a.newest) })
	for _, z := range zones {
		for next := max(z.from, p.Start()); next < z.to && z.newest > largest; next = max(next, p.Start()) {
			b, err := p.Read(next)
			if damage, damaged := errors.AsType[*DamageError](err); damaged {
				next = damage.To
				continue
			}
			if errors.Is(err, ErrGone) && next < p.Start() {
				continue
			}
			if err != nil {
				return 0, err
			}
			if b == nil {
				break
			}
			for i := b.Find(next); i < b.Len(); i++ {
				largest = max(largest, b.Timestamp(i))
			}
			next = b.End()
		}
	}
	return largest, nil
}
