package broker

import (
	"time"

	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
)

// While the broker is away no consumer can renew a lease or use a queue, so that
// time counts against neither. Schedules, TTLs and retention go by the calendar.

// resumeQueues is part of each start, also a new leader's. The time since the entry
// before is all that can be known of the downtime, and is never less than it.
func (m *machine) resumeQueues() {
	for _, box := range m.mailboxes {
		box.consumers, box.lastUsed = nil, 0 // who was heard before is not here now
		if m.format >= format.V2 && box.HasLeases() {
			box.Postpone(between(m.before, m.now))
		}
		m.touch(box)
	}
}

// minStall is how late a timer must be to show that the process was not running,
// as when it is suspended or its machine is paused.
const minStall = 2 * time.Second

// excuseStall runs before the timers that have run out during a stall.
func (b *Broker) excuseStall(late time.Duration) error {
	if late < minStall || b.Format() < format.V2 {
		return nil
	}
	b.logger.Warn("the broker did not run for a while; renewing all leases", "for", late.Round(time.Second))
	return b.do(b.running, &renewLeasesOp{})
}

// renewLeasesOp follows a stall. Other entries may have come between the two, so it
// cannot simply postpone the leases as a start does.
type renewLeasesOp struct{}

func (*renewLeasesOp) kind() opKind { return opRenewLeases }

func (*renewLeasesOp) code(*codec.Coder) {}

func (*renewLeasesOp) apply(m *machine) error {
	for _, box := range m.mailboxes {
		box.lastUsed = 0
		if box.HasLeases() {
			box.Renew(m.now)
		}
		m.touch(box)
	}
	return nil
}
