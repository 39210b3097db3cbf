package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// PullOp leases a queue's next messages. Its result is what it has [Pulled].
type PullOp struct {
	Queue    queue.ID
	Consumer string
	Limit    int
	queue.Terms
}

// Pulled is leased messages. It has none if the queue had none, or has been deleted.
type Pulled struct {
	Queue    queue.ID
	Grants   []queue.Grant
	Epoch    queue.Epoch
	Deadline record.Time
}

func (op *PullOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.String(c, &op.Consumer)
	codec.Int(c, &op.Limit)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Bool(c, &op.Held)
		codec.Int(c, &op.AsOf)
	})
}

func (op *PullOp) apply(m *Machine) error {
	pulled := &Pulled{Queue: op.Queue, Epoch: m.epoch}
	if q := m.named(op.Queue); q != nil {
		pulled.Grants, pulled.Deadline = q.PullOn(op.Terms, m.now, m.epoch, op.Consumer, op.Limit)
		m.touch(q)
	}
	m.result.Pulled = pulled
	return nil
}

// SettleOp settles deliveries. If it also publishes, it does all or nothing. Otherwise the
// receipts that hold a lease are settled, even if it is refused for others.
type SettleOp struct {
	Queue      queue.ID
	Settlement queue.Settlement
	Publish    *PublishOp
}

func (op *SettleOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Nested(c, op.Settlement.Code)
	codeOptional(c, &op.Publish, (*PublishOp).code)
}

func (op *SettleOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil {
		return leaseLost(op.Settlement.Receipts, "the queue has been deleted, or its backlog discarded")
	}
	if op.Publish != nil {
		switch u := q.Check(&op.Settlement); {
		case !u.Leased && len(u.Lost) == 0:
			return nil // a repeat
		case len(u.Lost) > 0:
			return leaseLost(u.Lost, "nothing was completed or published")
		case len(u.Repeated) > 0:
			return leaseLost(u.Repeated, "nothing was completed or published")
		}
		if err := op.Publish.apply(m); err != nil {
			return err
		}
	}
	u := q.Settle(m.now, &op.Settlement)
	if u.Leased {
		m.out.use(q, Settled, u.Consumer)
	}
	m.touch(q)
	if len(u.Lost) > 0 {
		return leaseLost(u.Lost, "any other receipts did settle")
	}
	return nil
}

func leaseLost(lost []queue.Receipts, consequence string) error {
	receipts := queue.Expand(lost)
	err := api.ErrLeaseLost.Withf("%d of the receipts no longer hold a lease, which ran out or was settled another way; %s: settle sooner, or extend the lease",
		len(receipts), consequence)
	err.Receipts = receipts
	return err
}

// LeaveOp takes back what a consumer that has gone still has, in steps.
type LeaveOp struct {
	Queue    queue.ID
	Consumer string
}

func (op *LeaveOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.String(c, &op.Consumer)
}

func (op *LeaveOp) apply(m *Machine) error {
	if q := m.named(op.Queue); q != nil {
		if m.format == format.V1 {
			q.Leave(m.now, op.Consumer)
		} else {
			m.result.More = q.StepLeave(m.now, op.Consumer)
		}
		m.out.use(q, Left, op.Consumer)
		m.touch(q)
	}
	return nil
}

// ErrNotLeased refuses a [SettleByIDOp].
var ErrNotLeased = api.ErrLeaseLost.Withf("the message is not active or delayed in that queue: check its id, and pull it first")

// SettleByIDOp is all steps of a sweep over a queue's few leases, or else acts on one that has been located.
type SettleByIDOp SweepOp

func (op *SettleByIDOp) code(c *codec.Coder) {
	(*SweepOp)(op).code(c)
	if op.Sweep.Begun() {
		c.Needs(format.V2)
	}
}

func (op *SettleByIDOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil || !op.settle(q, m.now) {
		return ErrNotLeased
	}
	m.out.use(q, SettledByID, "")
	m.touch(q)
	return nil
}

func (op *SettleByIDOp) settle(q *queueState, now record.Time) bool {
	if op.Sweep.Begun() {
		return q.ActOnLocated(now, op.Sweep)
	}
	for sweep := op.Sweep; !sweep.Done(); {
		if q.Step(now, &sweep) > 0 {
			return true
		}
	}
	return false
}

// SweepOp is one step of a sweep. Its result is the sweep after that, and the number that it has met.
type SweepOp struct {
	Queue queue.ID
	Sweep queue.Sweep
}

func (op *SweepOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Nested(c, op.Sweep.Code)
}

func (op *SweepOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil {
		return api.ErrNotFound
	}
	m.result.Sweep = new(op.Sweep)
	m.result.Number = q.Step(m.now, m.result.Sweep)
	m.touch(q)
	return nil
}
