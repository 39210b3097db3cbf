package queue

import (
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// History is a message's latest changes of state since its arrival, encoded,
// so that the messages of a pull share one copy and compare in one step:
//
//	(state time note)...
type History string

const (
	maxEvents = 16
	// maxNoteBytes bounds an error's text, and so a history's size.
	maxNoteBytes = 4 << 10
	// minEventBytes spares short histories the counting of their events.
	minEventBytes = 3
)

type event struct {
	state stateID
	at    record.Time
	note  string
}

func (e *event) code(c *codec.Coder) {
	codec.Uint(c, &e.state)
	codec.Int(c, &e.at)
	codec.String(c, &e.note)
}

func (h History) events() []event {
	var events []event
	// Bytes that do not decode end the list: a history only informs.
	_ = codec.Decode([]byte(h), func(c *codec.Coder) {
		for !c.AtEnd() {
			events = append(events, event{})
			events[len(events)-1].code(c)
		}
	})
	return events
}

// Events decodes the history, oldest first.
func (h History) Events() []api.Event {
	var events []api.Event
	for _, e := range h.events() {
		events = append(events, api.Event{State: e.state.name(), At: e.at.Time(), Note: e.note})
	}
	return events
}

// LastError returns the error of the last failed attempt, or "".
func (h History) LastError() string {
	var last string
	for _, e := range h.events() {
		if e.state != stateActive && e.note != "" {
			last = e.note
		}
	}
	return last
}

// ClipNote shortens an error's text to what a history keeps of it.
func ClipNote(note string) string {
	if len(note) > maxNoteBytes {
		note = note[:maxNoteBytes]
	}
	return strings.ToValidUTF8(note, "\uFFFD")
}

// addEvent returns h with one more event. Runs that are handled together
// mostly have the same history, so the last answer is remembered.
func (s *Store) addEvent(h History, e event) History {
	last := &s.lastEvent
	if last.with != "" && last.before == h && last.event == e {
		return last.with
	}
	encoded := make([]byte, 0, len(h)+len(e.note)+16)
	if len(h) < maxEvents*minEventBytes {
		encoded = append(encoded, h...)
	} else {
		events := h.events()
		for _, kept := range events[max(0, len(events)-maxEvents+1):] {
			encoded = codec.Encode(encoded, kept.code)
		}
	}
	last.before, last.event = h, e
	last.with = History(codec.Encode(encoded, last.event.code))
	return last.with
}

func (q *Queue) note(run *Run, state stateID, now record.Time, note string) {
	q.store.visited++
	run.History = q.store.addEvent(run.History, event{state, now, note})
}
