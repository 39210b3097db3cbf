package shard

import "github.com/fanlog/fanlog/internal/machine"

// ProposeCostly is Propose for a caller that knows better than [machine.Cost].
func (s *Shard) ProposeCostly(op machine.Op, cost int) *Call {
	c := newCall(op)
	c.cost = cost
	s.proposals.add(c)
	return c
}

// IsCostly reports whether later calls may take effect before it. The costly ones keep their order.
func (c *Call) IsCostly() bool { return c.cost > 0 }
