package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// StartOp is the first operation of each start.
type StartOp struct {
	Incarnation record.Incarnation // taken only by a new data folder
	Format      format.Version     // to rise to
}

func (op *StartOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Incarnation)
	codeFormat(c, &op.Format)
}

func (op *StartOp) apply(m *Machine) error {
	m.raiseFormat(op.Format)
	m.epoch++
	m.out.Started = true
	m.disconnectAll()
	m.resumeQueues()
	if m.incarnation == 0 {
		m.incarnation = op.Incarnation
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

// RenewLeasesOp follows a stall. Other entries may have come between the two, so it
// cannot simply postpone the leases as a start does.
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
