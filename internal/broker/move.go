package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/inspect"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// mover is one call of Move.
type mover struct {
	queueHandle
	api.MoveOptions
	// shows reports whether the caller may read a message. It moves no others.
	shows func(*api.Record) bool

	id    queue.ID
	refs  []queue.Ref
	where *selector.Condition
	// end leaves later arrivals alone, so that the move ends.
	end   queue.Seq
	count int64
}

// movedStates are in the order that keeps that of each key: a failed message, or one that backs off, is its key's oldest.
var movedStates = []api.State{api.StateFailed, api.StateScheduled, api.StatePending}

func (m *mover) run(ctx context.Context) error {
	if err := m.open(ctx); err != nil {
		return err
	}
	ctx = m.audit(ctx, "queue.move", m.name, describe(jsonform.From[jsonform.MoveOptions](m.MoveOptions)))
	states := movedStates
	if m.State != "" {
		states = []api.State{m.State}
	}
	for _, state := range states {
		for cursor := new(queue.Cursor); !cursor.Done(); {
			if err := m.step(ctx, cursor, state); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mover) open(ctx context.Context) (err error) {
	switch {
	case m.To == "":
		return api.ErrInvalid.Withf("move needs to know where to: give to, the name of a queue")
	case m.State == api.StateCompleted:
		return api.ErrInvalid.Withf("completed messages cannot be moved: replay them into the other queue instead")
	}
	m.where, err = selector.Compile(m.Where, selector.WithValue)
	_, wrongState := inspect.ParseState(m.State, 0)
	if err := cmp.Or(err, wrongState, checkChoice("move", m.IDs, m.All || (len(m.IDs) == 0 && (m.where != nil || m.State != "")))); err != nil {
		return err
	}
	err = m.view(ctx, func(v shard.View, n machine.Namespace) error {
		q, err := n.Queue(m.name)
		if err == nil {
			m.id, m.end = q.ID(), v.Of(q).NextSeq()
		}
		return err
	})
	if err != nil {
		return err
	}
	m.refs = m.b.shard.RefsOf(m.IDs)
	return m.checkTarget(ctx, m.name, m.To)
}

func (m *mover) step(ctx context.Context, cursor *queue.Cursor, state api.State) error {
	var found []claimed
	err := m.view(ctx, func(v shard.View, n machine.Namespace) error {
		q, err := n.Queue(m.name)
		if err != nil || q.ID() != m.id {
			return machine.NoQueue(m.name)
		}
		found = claimStep(v.Of(q), cursor, queue.States(state))
		return nil
	})
	if len(found) > 0 {
		cursor.SkipArrivals(found[len(found)-1].claim, m.end)
	}
	var copies []outgoing
	reader := m.b.shard.Reader()
	for i := 0; i < len(found) && err == nil; i++ {
		copies, err = m.choose(reader, found[i], copies)
	}
	if err != nil || len(copies) == 0 {
		return err
	}
	if m.DryRun {
		m.count += int64(len(copies))
		return nil
	}
	return m.send(ctx, copies)
}

// choose adds the copy of a message, if it is among those to move. A damaged one stays.
func (m *mover) choose(reader *shard.Reader, c claimed, copies []outgoing) ([]outgoing, error) {
	_, named := slices.BinarySearchFunc(m.refs, c.ref, queue.CompareRefs)
	if !c.claim.Before(m.end) || (len(m.IDs) > 0 && !named) {
		return copies, nil
	}
	block, index, err := reader.Find(c.ref)
	if errors.Is(err, log.ErrGone) || errors.Is(err, api.ErrDamaged) {
		return copies, nil
	} else if err != nil {
		return copies, err
	}
	var r api.Record
	block.Export(index, c.ref.Source, &r)
	if !m.shows(&r) || !m.where.Selects(new(selector.OfRecord(&r, c.entry.Priority))) {
		return copies, nil
	}
	moved := copyOf(c.claim, block, index)
	moved.message.Queue, moved.deadIn = m.To, ""
	if !m.keepTiming(&moved.message, c.entry, block, index) {
		return copies, nil
	}
	return append(copies, moved), nil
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
