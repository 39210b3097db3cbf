package inspect

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// MaxPageBytes bounds the messages of one answer, beyond its first.
	MaxPageBytes = 16 << 20
	// browseStep is how many messages are listed without letting apply in. A page starts with
	// fewer, so one that memory cuts short has not listed many in vain.
	browseStep, firstBrowseStep = 1024, 16
	// maxBrowseSkipped bounds the effort of the messages that one page passes over.
	maxBrowseSkipped = 1 << 20
)

// PageBytes is what a message counts towards [MaxPageBytes].
func PageBytes(r *api.Record) int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}

// ParseState reads the state that a call names, if it names one.
func ParseState(state api.State, fallback queue.StateSet) (queue.StateSet, error) {
	if state == "" {
		return fallback, nil
	}
	if states := queue.States(state); states != 0 {
		return states, nil
	}
	return 0, api.ErrInvalid.Withf("state cannot be %.64q: use one of scheduled, pending, active, delayed, failed, completed", state)
}

// Browse lists a page of a queue's messages. The options' limit is not zero, and where stands for their selector.
func (in *Inspector) Browse(ctx context.Context, name machine.QueueName, o api.BrowseOptions, where Where) (api.BrowsePage, error) {
	states, err := ParseState(o.State, queue.AllStates)
	if err != nil {
		return api.BrowsePage{}, err
	}
	br := &browser{reader: in.shard.Reader(), allowance: shard.NewAllowance(ctx), key: o.Key, where: where, limit: o.Limit, withExtras: o.Extras}
	if err := ParseCursor(o.Cursor, br.cursor.Code); err != nil {
		return api.BrowsePage{}, err
	}
	for most := firstBrowseStep; !br.cursor.Done(); most = min(8*most, browseStep) {
		step := most
		if o.Key == nil && !where.Narrows() {
			step = min(step, o.Limit-len(br.messages)+1) // one more, to know whether the page is the last
		}
		var listed []listing
		err := in.viewQueue(ctx, name, func(v shard.View, q machine.QueueView) {
			listed, br.incarnation = list(q, &br.cursor, states, step), v.Incarnation()
		})
		if err != nil {
			return api.BrowsePage{}, err
		}
		for _, l := range listed {
			full := br.full()
			if !full {
				err = br.add(&l.Entry)
			}
			if err != nil {
				return api.BrowsePage{}, err
			}
			if full || br.allowance.Spent() {
				return api.BrowsePage{Messages: br.messages, Extras: br.extras, NextCursor: CursorText(l.at.Code), Skipped: br.skipped}, nil
			}
		}
	}
	return api.BrowsePage{Messages: br.messages, Extras: br.extras, Skipped: br.skipped}, nil
}

// listing is one message, and the cursor that would list it next.
type listing struct {
	queue.Entry
	at queue.Cursor
}

func list(q machine.QueueView, cursor *queue.Cursor, states queue.StateSet, limit int) (listed []listing) {
	for len(listed) < limit {
		at := *cursor
		e, ok := q.Next(cursor, states, 1)
		if !ok {
			break
		}
		listed = append(listed, listing{e, at})
	}
	return listed
}

// browser gathers one page.
type browser struct {
	reader      *shard.Reader
	allowance   *shard.Allowance
	incarnation record.Incarnation
	cursor      queue.Cursor
	key         []byte
	where       Where
	limit       int
	withExtras  bool

	messages               []api.QueuedMessage
	extras                 []api.Extras
	bytes, skipped, effort int
}

func (br *browser) full() bool {
	return len(br.messages) >= br.limit || br.bytes >= MaxPageBytes || br.effort >= maxBrowseSkipped
}

func (br *browser) add(e *queue.Entry) error {
	if !br.where.admits(e) {
		br.skipped, br.effort = br.skipped+1, br.effort+1
		return nil
	}
	var m api.QueuedMessage
	ref := e.Ref(0)
	block, i, err := br.reader.Find(ref)
	switch {
	case errors.Is(err, log.ErrGone):
		return nil
	case shard.IsUnreadable(err):
		// It is listed without its bytes, so that it can be found and purged.
		m.Record = api.Record{ID: record.NewID(br.incarnation, ref.Source, ref.Offset), Partition: -1, Offset: -1}
	case err != nil:
		return err
	default:
		block.Export(i, ref.Source, &m.Record)
	}
	picked, effort := br.key == nil || (m.Key != nil && bytes.Equal(m.Key, br.key)), 1
	if picked && br.where.Sees != nil {
		picked, effort = br.where.picks(block, i)
	}
	if !picked {
		br.skipped, br.effort = br.skipped+1, br.effort+effort
		return nil
	}
	if err == nil && br.allowance.Take(block, ref.Source, i, 1, &m.Record) == 0 {
		m.Record = api.Record{}
		br.reader.Forget()
		if err := br.allowance.Await(); err != nil || br.allowance.Spent() {
			return err
		}
		return br.add(e)
	}
	m.Standing = standing(e, block, i)
	if err != nil {
		m.Error = err.Error()
	}
	if br.withExtras {
		br.extras = append(br.extras, ExtrasOf(block, i))
	}
	br.messages, br.bytes = append(br.messages, m), br.bytes+PageBytes(&m.Record)+len(e.History)
	return nil
}

// standing describes an entry, and starts its history with its arrival, which a
// queue need not store because the message's block tells it.
func standing(e *queue.Entry, block *record.Block, i int) api.Standing {
	s := e.Standing()
	if block == nil {
		return s
	}
	var r record.Record
	block.Record(i, &r)
	arrival := api.Event{State: api.StatePending, At: block.Time.Time()}
	if due := machine.TimingOf(&r, block.Time, block.Time, 0).Due; due > block.Time {
		arrival.State = api.StateScheduled
		if s.State != api.StateScheduled || len(s.History) > 0 {
			s.History = slices.Insert(s.History, 0, api.Event{State: api.StatePending, At: due.Time()})
		}
	}
	s.History = slices.Insert(s.History, 0, arrival)
	return s
}

// Leased adds its history to a delivery, if it still has its lease.
func (in *Inspector) Leased(ctx context.Context, name machine.QueueName, d *api.Delivery) *api.QueuedMessage {
	cursor := queue.LeaseCursor(queue.Ranges([]api.Receipt{d.Receipt})[0].First)
	br := &browser{reader: in.shard.Reader(), allowance: new(shard.Allowance)}
	var listed []listing
	err := in.viewQueue(ctx, name, func(_ shard.View, q machine.QueueView) { listed = list(q, &cursor, queue.States(api.StateActive), 1) })
	if err == nil && len(listed) == 1 && br.add(&listed[0].Entry) == nil && len(br.messages) == 1 && br.messages[0].ID == d.ID {
		return &br.messages[0]
	}
	return &api.QueuedMessage{Record: d.Record, Standing: api.Standing{State: api.StateActive, Attempt: d.Attempt}}
}
