package sim

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/machine"
)

// retained is the model of a topic's retained message.
type retained struct {
	*message
	expires time.Time
}

func (w *world) retain(sp *space, m *message) {
	r := retained{message: m}
	if due := w.now.Add(m.DeliverAfter); m.TTL > 0 {
		if at := m.DeliverAt.Add(w.ahead); !m.DeliverAt.IsZero() && at.After(due) {
			due = at
		}
		r.expires = due.Add(m.TTL)
	}
	if sp.retained == nil {
		sp.retained = map[string]retained{}
	}
	sp.retained[m.Topic] = r
}

// retainedFor returns what a subscription is greeted with, by topic.
func (sp *space) retainedFor(filter string, now time.Time) (found []retained) {
	for _, topic := range slices.Sorted(maps.Keys(sp.retained)) {
		if r := sp.retained[topic]; filterMatches(filter, topic) && (r.expires.IsZero() || r.expires.After(now)) {
			found = append(found, r)
		}
	}
	return found
}

func (v *view) checkRetained(sp *space) error {
	got, err := mqttsession.New(v.whole).Client(v.session, sp.name, machine.StopNever).Retained(v.ctx, &mqttsession.RetainedSearch{Filter: "#"})
	want := sp.retainedFor("#", v.now)
	same := func(g api.Record, w retained) bool { return g.Topic == w.Topic && bytes.Equal(g.Value, w.Value) }
	if err != nil || !slices.EqualFunc(got, want, same) {
		return fmt.Errorf("the broker retains %d messages, and the model %v: %w", len(got), want, err)
	}
	return nil
}

func (s *simulation) deleteRetained() {
	space, filter := pick(s, s.spaces...), pick(s, filters...)
	s.logf("delete the retained messages of %s", filter)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		return counted(b.DeleteRetained(ctx, api.DeleteRetainedOptions{Filter: filter}))
	}, func(w *world) reply {
		found := w.space(space).retainedFor(filter, w.now)
		for _, r := range found {
			w.promise()
			delete(w.space(space).retained, r.Topic)
		}
		return counted(int64(len(found)), nil)
	})
}
