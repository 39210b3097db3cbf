package resp

import (
	"time"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// statuses are the states that CrimsonQ knows.
var statuses = []api.State{api.StatePending, api.StateActive, api.StateDelayed, api.StateCompleted, api.StateFailed}

func statusOf(state api.State) api.State {
	if state == api.StateScheduled {
		return api.StatePending
	}
	return state
}

// msg is CrimsonQ's JSON shape of a message.
type msg struct {
	Key   api.ID `json:"key"`
	Topic string `json:"topic"`
	Value string `json:"value"`
	// ValueBase64 has the exact bytes of a value that JSON's text cannot carry.
	ValueBase64 []byte        `json:"value_base64,omitempty"`
	Status      api.State     `json:"status"`
	History     statusHistory `json:"statusHistory"`
	Error       string        `json:"error,omitempty"`
}

// msgBytes is about what a msg takes beside its topic, value and error.
const msgBytes = 256

// statusHistory tells when a message last entered each status.
type statusHistory struct {
	Created   time.Time `json:"created_at"`
	Pending   time.Time `json:"pending_at,omitzero"`
	Active    time.Time `json:"active_at,omitzero"`
	Delayed   time.Time `json:"delayed_at,omitzero"`
	Completed time.Time `json:"completed_at,omitzero"`
	Failed    time.Time `json:"failed_at,omitzero"`
}

func msgOf(m *api.QueuedMessage) msg {
	form := msg{Key: m.ID, Topic: m.Topic, Value: string(m.Value), Status: statusOf(m.State), Error: m.Error}
	if !utf8.Valid(m.Value) {
		form.ValueBase64 = m.Value
	}
	h := &form.History
	h.Created = jsonform.WritableTime(m.Timestamp)
	if len(m.History) > 0 {
		h.Created = jsonform.WritableTime(m.History[0].At)
	}
	for _, event := range m.History {
		switch at := jsonform.WritableTime(event.At); statusOf(event.State) {
		case api.StateActive:
			h.Active = at
		case api.StateDelayed:
			h.Delayed = at
		case api.StateCompleted:
			h.Completed = at
		case api.StateFailed:
			h.Failed = at
		default:
			h.Pending = at
		}
	}
	return form
}
