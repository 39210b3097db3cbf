package machine_test

import (
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

// regroup is a whole pass in one step.
func (d *driver) regroup(c *command) machine.Op {
	q := d.machine.View().Of(d.queue(c, c.word()))
	op := &machine.RegroupOp{Queue: q.ID(), FairBy: q.Settings().FairBy, Begins: true, Ends: true}
	var cursor queue.Cursor
	for e, ok := q.Next(&cursor, queue.RegroupedStates, 1); ok; e, ok = q.Next(&cursor, queue.RegroupedStates, 1) {
		r := d.read(e.Ref(0))
		op.Runs = append(op.Runs, queue.Regrouped{At: e.Position(), Tenants: []queue.TenantHash{machine.TenantOf(machine.TenancyOf(op.FairBy), &r)}})
	}
	return op
}
