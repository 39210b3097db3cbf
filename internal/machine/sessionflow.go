package machine

import (
	"slices"

	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// AdvanceSessionOp records a client's acknowledgements.
type AdvanceSessionOp struct {
	Connection ConnectionID
	Completed  []queue.Receipts
	Received   []queue.DeliverySeq
	Finished   []queue.DeliverySeq // sorted
	Released   []uint16            // sorted
}

func (op *AdvanceSessionOp) code(c *codec.Coder) {
	op.Connection.code(c)
	codec.Slice(c, &op.Completed, queue.CodeReceipts)
	codec.Slice(c, &op.Received, codec.Uint)
	codec.Slice(c, &op.Finished, codec.Uint)
	codec.Slice(c, &op.Released, codec.Uint)
}

func (op *AdvanceSessionOp) apply(m *Machine) error {
	q, err := m.sessionOf(op.Connection)
	if err != nil {
		return err
	}
	// A lease that is lost was purged, which leaves nothing to do.
	q.Settle(m.now, &queue.Settlement{Verb: queue.Complete, Receipts: op.Completed})
	m.touch(q)
	if session := q.session; len(op.Received)+len(op.Finished)+len(op.Released) > 0 {
		session.releasing = without(append(session.releasing, op.Received...), op.Finished)
		session.received = without(session.received, op.Released)
		m.changeSession(q)
	}
	return nil
}

// without removes from a list all that a sorted one has.
func without[T queue.DeliverySeq | uint16](list, sorted []T) []T {
	list = slices.DeleteFunc(list, func(item T) bool {
		_, found := slices.BinarySearch(sorted, item)
		return found
	})
	if len(list) == 0 {
		return nil
	}
	return list
}

// ReceiveOp publishes the messages of a session's client as a [PipelineOp] does, and remembers
// the packet id of each that is accepted, unless that is 0.
type ReceiveOp struct {
	*PublishOp
	Connection ConnectionID
	IDs        []uint16
	Stop       StopRule
}

func (op *ReceiveOp) code(c *codec.Coder) {
	codeOptional(c, &op.PublishOp, (*PublishOp).code)
	op.Connection.code(c)
	codec.Slice(c, &op.IDs, codec.Uint)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Uint(c, &op.Stop) })
}

func (op *ReceiveOp) apply(m *Machine) error {
	q, err := m.sessionOf(op.Connection)
	if err == nil && op.Count == 1 {
		err = op.PublishOp.apply(m)
	} else if err == nil {
		err = op.applyEach(m, op.Stop)
	}
	if err != nil {
		return err
	}
	session, refusals := q.session, m.result.Published.Refusals
	for place, id := range op.IDs {
		if id != 0 && (refusals == nil || refusals[place] == nil) {
			session.received = append(session.received, id)
		}
	}
	slices.Sort(session.received)
	session.received = slices.Compact(session.received)
	m.changeSession(q)
	return nil
}
