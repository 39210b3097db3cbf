package shard

import (
	"context"

	"github.com/fanlog/fanlog/internal/machine"
)

// CheckFanout is [machine.Catalog.CheckFanout]. It gives way to each change of the catalog, behind
// which all others would wait, and leaves the check to apply if those keep coming.
func (s *Shard) CheckFanout(ctx context.Context, op *machine.PublishOp) error {
	for range 3 {
		err := s.Lookup(s.Provisional(ctx), func(c machine.Catalog) error { return c.CheckFanout(op, s.Now(), s.catalog.wanted.Load) })
		if !machine.IsStale(err) {
			return err
		}
	}
	return nil
}
