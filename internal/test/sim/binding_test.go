package sim

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// bindingKeys are what the model takes each binding of amq.topic to mean.
var bindingKeys = map[string]func(topic string) bool{
	"#.kafka": func(topic string) bool { return strings.HasSuffix(topic, "/kafka") },
	"a.#.abc": func(topic string) bool { return topic == "a/abc" },
	"x.*":     func(topic string) bool { return strings.HasPrefix(topic, "x/") },
}

// takes reports whether a message that names no queue reaches this one. Only filters count in a replay.
func (q *queue) takes(m *message) bool {
	return q.attracts(m) || slices.ContainsFunc(q.bindings, func(key string) bool { return bindingKeys[key](m.Topic) })
}

func (s *simulation) changeBinding() {
	space, name := s.pickQueue()
	binding, add := api.Binding{Queue: name, Key: pick(s, "#.kafka", "a.#.abc", "x.*")}, !s.oneIn(3)
	s.logf("bind %+v: %v", binding, add)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		if add {
			return refusal(b.Exchanges().Bind(ctx, api.TopicExchange, binding))
		}
		return refusal(b.Exchanges().Unbind(ctx, api.TopicExchange, binding))
	}, func(w *world) reply {
		q := w.space(space).queue(name)
		switch {
		case add == (q != nil && slices.Contains(q.bindings, binding.Key)):
			return reply{}
		case q == nil:
			return refusal(api.ErrNotFound)
		case q.config.Kind == api.KindEndpoint:
			return refusal(api.ErrInvalid)
		}
		w.promise()
		q.bindings = without(slices.Clone(q.bindings), binding.Key)
		if add {
			q.bindings = append(q.bindings, binding.Key)
		}
		return reply{}
	})
}

func (v view) checkBindings(sp *space) error {
	bindings, err := v.Exchanges().Bindings(v.ctx, api.TopicExchange)
	var got, want []string
	for _, b := range bindings {
		got = append(got, b.Queue+" "+b.Key)
	}
	for _, q := range sp.queues {
		for _, key := range q.bindings {
			want = append(want, q.name+" "+key)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if err != nil || !slices.Equal(got, want) {
		return fmt.Errorf("the bindings are %q, and those of the model %q: %w", got, want, err)
	}
	return nil
}
