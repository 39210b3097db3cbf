package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// mover is one call of Move.
type mover struct {
	queueHandle
	api.MoveOptions

	id queue.ID
	// copies are those that are yet to be sent, of so many bytes.
	copies []outgoing
	bytes  int
	count  int64
}

// movedStates are in the order that keeps that of each key: a failed message, or one that backs off, is its key's oldest.
var movedStates = []queue.StateSet{queue.States(api.StateFailed), queue.States(api.StateScheduled), queue.States(api.StatePending)}

// run moves the messages that where picks.
func (m *mover) run(ctx context.Context, where inspect.Where) error {
	if err := m.open(ctx); err != nil {
		return err
	}
	ctx = m.audit(ctx, "queue.move", m.name, describe(jsonform.From[jsonform.MoveOptions](m.MoveOptions)))
	s := search{
		queueHandle: m.queueHandle, id: m.id, sweep: queue.Sweep{Refs: m.b.shard.RefsOf(m.IDs)}, where: where, passes: movedStates,
		take:   func(f inspect.Found) error { return m.add(ctx, f) },
		finish: func(*queue.Sweep) error { return m.flush(ctx) },
	}
	if m.State != "" {
		s.passes = []queue.StateSet{queue.States(m.State)}
	}
	if len(m.IDs) > 0 && len(s.sweep.Refs) == 0 {
		return nil
	}
	return s.run(ctx, m.Progress)
}

func (m *mover) open(ctx context.Context) (err error) {
	switch {
	case m.To == "":
		return api.ErrInvalid.Withf("move needs to know where to: give to, the name of a queue")
	case m.State == api.StateCompleted:
		return api.ErrInvalid.Withf("completed messages cannot be moved: replay them into the other queue instead")
	}
	_, wrongState := inspect.ParseState(m.State, 0)
	if err := cmp.Or(wrongState, checkChoice("move", m.IDs, m.All || (len(m.IDs) == 0 && (m.Where+m.ErrorGroup != "" || m.State != "")))); err != nil {
		return err
	}
	m.id, err = m.queueHandle.id(ctx)
	if err != nil {
		return err
	}
	return m.checkTarget(ctx, m.name, m.To)
}

// add makes a message's copy, and sends the copies once they are a step's worth.
func (m *mover) add(ctx context.Context, f inspect.Found) error {
	moved := copyOf(f.Entry.Claim(f.Place), f.Block, f.Index)
	moved.message.Queue, moved.deadIn, moved.strayed = m.To, "", m.name == api.UndeliveredQueue
	if !m.keepTiming(&moved.message, f.Entry, f.Block, f.Index) {
		return nil
	}
	m.copies, m.bytes = append(m.copies, moved), m.bytes+storedSize(&moved.message)
	if len(m.copies) < maxForwardMessages && m.bytes < maxForwardBytes {
		return nil
	}
	return m.flush(ctx)
}

func (m *mover) flush(ctx context.Context) error {
	copies := m.copies
	m.copies, m.bytes = nil, 0
	if m.DryRun || len(copies) == 0 {
		m.count += int64(len(copies))
		return nil
	}
	return m.send(ctx, copies)
}

// keepTiming gives a copy what is left of its own delay and TTL, and reports whether it has any time left.
// A back-off and a queue's TTL stay behind.
func (m *mover) keepTiming(message *api.Message, e *queue.Entry, block *record.Block, index int) bool {
	var r record.Record
	block.Record(index, &r)
	now, ahead := m.b.shard.Now(), m.b.shard.Ahead()
	own, due := machine.TimingOf(&r, block.Time, block.Time, ahead), now
	if e.Attempts == 0 && own.Due > now {
		due, message.DeliverAt = own.Due, own.Due.Add(-ahead).Time()
	}
	if e.Expires != 0 && own.Expires != 0 {
		message.TTL = max(record.Between(due, max(own.Expires, e.Expires)), time.Microsecond)
	}
	return e.Expires == 0 || e.Expires > now
}

// send moves messages together or, failing that, each by itself.
func (m *mover) send(ctx context.Context, copies []outgoing) error {
	op := machine.ForwardOp{Queue: m.id, Into: m.To}
	_, err := m.forward(ctx, op, copies).Wait(ctx)
	switch {
	case err == nil:
		m.count += int64(len(copies))
	case machine.IsStale(err): // consumers have taken some meanwhile
		err = m.b.shard.Record(ctx) // or each of them would
		if err != nil {
			return err
		}
		for _, outcome := range m.forwardEach(ctx, op, copies) {
			if outcome == nil {
				m.count++
			} else if !machine.IsStale(outcome) {
				err = cmp.Or(err, outcome)
			}
		}
	case errors.Is(err, api.ErrQueueFull) && len(copies) > 1: // as many of the first as fit
		err = m.send(ctx, copies[:len(copies)/2])
		if err == nil {
			err = m.send(ctx, copies[len(copies)/2:])
		}
	}
	return err
}
