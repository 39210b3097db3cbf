package broker

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/queue"
	"github.com/fanlog/fanlog/internal/record"
)

const (
	// browseStep is how many messages are listed without letting apply in.
	browseStep = 1024
	// maxBrowseSkipped bounds the messages that one page passes over.
	maxBrowseSkipped = 1 << 20
)

func parseState(state api.State, fallback queue.StateSet) (queue.StateSet, error) {
	if state == "" {
		return fallback, nil
	}
	if states := queue.States(state); states != 0 {
		return states, nil
	}
	return 0, api.ErrInvalid.Withf("state cannot be %.64q: use one of scheduled, pending, active, delayed, failed, completed", state)
}

func (q queueHandle) Browse(ctx context.Context, o api.BrowseOptions) (api.BrowsePage, error) {
	limit, err := resolveLimit(o.Limit, defaultReadLimit)
	if err != nil {
		return api.BrowsePage{}, err
	}
	states, err := parseState(o.State, queue.AllStates)
	if err != nil {
		return api.BrowsePage{}, err
	}
	br := &browser{reader: q.b.reader(), key: o.Key, limit: limit}
	if br.cursor, err = parseCursor(o.Cursor); err != nil {
		return api.BrowsePage{}, err
	}
	ctx, err = q.b.Confirm(ctx)
	if err != nil {
		return api.BrowsePage{}, err
	}
	for !br.cursor.Done() {
		step := browseStep
		if o.Key == nil {
			step = min(step, limit-len(br.messages)+1) // one more, to know whether the page is the last
		}
		var listed []listing
		err := q.view(ctx, func(box *mailbox) error {
			listed, br.incarnation = list(box, &br.cursor, states, step), q.b.incarnation
			return nil
		})
		if err != nil {
			return api.BrowsePage{}, err
		}
		for _, l := range listed {
			if br.full() {
				return api.BrowsePage{Messages: br.messages, NextCursor: cursorText(l.at)}, nil
			}
			if err := br.add(&l.Entry); err != nil {
				return api.BrowsePage{}, err
			}
		}
	}
	return api.BrowsePage{Messages: br.messages}, nil
}

// listing is one message, and the cursor that would list it next.
type listing struct {
	queue.Entry
	at queue.Cursor
}

func list(box *mailbox, cursor *queue.Cursor, states queue.StateSet, limit int) (listed []listing) {
	for len(listed) < limit {
		at := *cursor
		e, ok := box.Next(cursor, states, 1)
		if !ok {
			break
		}
		listed = append(listed, listing{e, at})
	}
	return listed
}

// browser gathers one page.
type browser struct {
	reader      *reader
	incarnation record.Incarnation
	cursor      queue.Cursor
	key         []byte
	limit       int

	messages       []api.QueuedMessage
	bytes, skipped int
}

func (br *browser) full() bool {
	return len(br.messages) >= br.limit || br.bytes >= maxReadBytes || br.skipped >= maxBrowseSkipped
}

func (br *browser) add(e *queue.Entry) error {
	var m api.QueuedMessage
	block, i, err := br.reader.find(queue.Ref{Source: e.Source, Offset: e.Offset})
	switch {
	case errors.Is(err, errGone):
		return nil
	case isUnreadable(err):
		// It is listed without its bytes, so that it can be found and purged.
		m.Record = api.Record{ID: record.NewID(br.incarnation, e.Source, e.Offset), Partition: -1, Offset: -1}
	case err != nil:
		return err
	default:
		block.Export(i, e.Source, &m.Record)
	}
	if br.key != nil && (m.Key == nil || !bytes.Equal(m.Key, br.key)) {
		br.skipped++
		return nil
	}
	if m.Standing = standing(e, block, i); err != nil {
		m.Error = err.Error()
	}
	br.messages, br.bytes = append(br.messages, m), br.bytes+len(m.Key)+len(m.Value)+len(e.History)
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
	if due := timingOf(&r, block.Time, block.Time, 0).due; due > block.Time {
		if arrival.State = api.StateScheduled; s.State != api.StateScheduled || len(s.History) > 0 {
			s.History = slices.Insert(s.History, 0, api.Event{State: api.StatePending, At: due.Time()})
		}
	}
	s.History = slices.Insert(s.History, 0, arrival)
	return s
}

// cursorVersion starts a cursor's bytes, so that most other text is refused.
const cursorVersion = 0xC1

func cursorText(c queue.Cursor) string {
	return base64.RawURLEncoding.EncodeToString(codec.Encode([]byte{cursorVersion}, c.Code))
}

func parseCursor(text string) (c queue.Cursor, err error) {
	if text == "" {
		return c, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) == 0 || codec.Decode(raw[1:], c.Code) != nil || cursorText(c) != text {
		return c, api.ErrInvalid.Withf("%.64q is not a cursor: pass the next_cursor of the page before, unchanged", text)
	}
	return c, nil
}
