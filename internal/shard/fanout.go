package shard

import (
	"context"

	"github.com/fanlog/fanlog/internal/machine"
)

// TryFanout is [machine.Catalog.TryFanout]. It gives way to each change of the catalog, behind
// which all others would wait, and leaves the check to apply if those keep coming.
func (s *Shard) TryFanout(ctx context.Context, op *machine.PublishOp) error {
	for range 3 {
		err := s.Lookup(s.Provisional(ctx), func(c machine.Catalog) error { return c.TryFanout(op, s.Now(), s.catalog.wanted.Load) })
		if !machine.IsStale(err) {
			return err
		}
	}
	return nil
}
