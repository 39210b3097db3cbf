package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// StartOp is the first operation of each start.
type StartOp struct {
	Incarnation record.Incarnation // taken only by a new data folder
	Format      format.Version     // to rise to
	Slice       slice.Slice
}

func (op *StartOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Incarnation)
	codeFormat(c, &op.Format, func(c *codec.Coder) { codeSlice(c, &op.Slice) })
}

func (op *StartOp) apply(m *Machine) error {
	m.raiseFormat(op.Format)
	m.epoch++
	m.out.Started = true
	m.disconnectAll()
	m.closeChannels()
	m.resumeQueues()
	if m.incarnation == 0 {
		m.incarnation = op.Incarnation
	}
	m.becomeSlice(op.Slice)
	if m.placement.Load().Locate(api.DefaultNamespace) != placement.Root {
		return nil
	}
	_, err := m.ensureNamespace(NamespaceRef{Name: api.DefaultNamespace, Limit: 1})
	return err
}

// While the broker is away no consumer can renew a lease or use a queue, so that
// time counts against neither. Schedules, TTLs and retention go by the calendar.

// resumeQueues is part of each start, also a new leader's. The time since the entry
// before is all that can be known of the downtime, and is never less than it.
func (m *Machine) resumeQueues() {
	for _, q := range m.queues {
		if m.format >= format.V2 && q.HasLeases() {
			q.Postpone(record.Between(m.before, m.now))
		}
		m.touch(q)
	}
}

// RenewLeasesOp follows a stall, or a jump of the clock. Other entries may have come
// between the two, so it cannot simply postpone the leases as a start does.
type RenewLeasesOp struct{}

func (*RenewLeasesOp) code(*codec.Coder) {}

func (*RenewLeasesOp) apply(m *Machine) error {
	m.out.Renewed = true
	for _, q := range m.queues {
		if q.HasLeases() {
			q.Renew(m.now)
		}
		m.touch(q)
	}
	return nil
}

// The active format rises only in a [StartOp]. So it never changes while a broker serves,
// and no operation is prepared for one format and applied in another.
//
//	what is new      how it is held back until then
//	an operation     by its place in the list of kinds
//	a field          by [codec.Since]
//	a meaning        by a test of the machine's format, with the old meaning in a format1 file
//
// [Needs] finds the first two, which the shard refuses, so that no node is sent what it cannot read.

// migrations bring the state of the format before to each one.
var migrations = map[format.Version][]func(*Machine){
	format.V2: {
		(*Machine).noteGroupsStarts,
		(*Machine).liftSessionDefaults,
		func(m *Machine) { m.accounts.MigrateToFormat2(m.state) },
	},
}

func (m *Machine) raiseFormat(to format.Version) {
	for m.format < to {
		m.state.EditCatalog(func() { m.format++ })
		for _, migrate := range migrations[m.format] {
			migrate(m)
		}
	}
}

// codeFormat leaves out the first format, which had no such field, nor those after it.
func codeFormat(c *codec.Coder, v *format.Version, after func(*codec.Coder)) {
	codec.Since(c, format.V2, func(c *codec.Coder) {
		if c.Reading() || *v > format.V1 {
			codec.Uint(c, v)
			after(c)
		}
	})
	if c.Reading() {
		*v = max(*v, format.V1)
	}
}
