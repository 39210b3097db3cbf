// Package hub offers rooms and inboxes on any broker: in memory, on disk or remote.
//
// A subscriber is an id with an inbox. It subscribes to topics, or to patterns
// that end in "*", and what is broadcast to them waits in its inbox.
//
// # Guarantees
//
// When a broadcast returns, its message is in the inbox of every subscriber that
// matches, once each; if it is refused, it is in none. An inbox keeps the order
// of broadcasts and never drops one: past the broker's default max_bytes it
// refuses them, with [api.ErrQueueFull]. Subscriptions and inboxes are as durable
// as the broker.
//
// A [Hub] holds no state, so any number of them, in any number of programs, may
// share a name. It is safe for concurrent use.
package hub

import (
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Hub is one named instance.
type Hub struct{ broker api.Broker }

// Named returns the instance that lives in the broker's namespace of that name.
// Instances in different namespaces share nothing.
func Named(b api.Broker, name string) *Hub { return &Hub{b.Namespace(name)} }

// Subscribe adds a topic or a pattern for a subscriber, from now on. A repeat
// changes nothing.
func (h *Hub) Subscribe(ctx context.Context, topic, id string) error {
	return repeating(ctx, func() error { return h.subscribe(ctx, topic, id) })
}

func (h *Hub) subscribe(ctx context.Context, topic, id string) error {
	inbox, err := h.open(ctx, id)
	if errors.Is(err, api.ErrNotFound) {
		_, err = h.create(ctx, id, topic)
		if !errors.Is(err, api.ErrExists) {
			return err
		}
		inbox, err = h.open(ctx, id)
	}
	if err != nil {
		return err
	}
	return inbox.AddFilter(ctx, topic)
}

// Unsubscribe removes exactly that topic or pattern, if the subscriber has it.
// The inbox is kept.
func (h *Hub) Unsubscribe(ctx context.Context, topic, id string) error {
	inbox, err := h.open(ctx, id)
	if err == nil {
		err = repeating(ctx, func() error { return inbox.RemoveFilter(ctx, topic) })
	}
	return unlessMissing(err)
}

// Forget removes a subscriber, with its subscriptions and its inbox. An unknown
// id is harmless.
func (h *Hub) Forget(ctx context.Context, id string) error {
	return repeating(ctx, func() error { return h.forget(ctx, id) })
}

func (h *Hub) forget(ctx context.Context, id string) error {
	label := labelOf(id)
	err := unlessMissing(h.broker.DeleteQueue(ctx, inboxPrefix+label, api.DeleteQueueOptions{}))
	if err == nil && isDigest(label) {
		err = unlessMissing(h.broker.DeleteQueue(ctx, idPrefix+label, api.DeleteQueueOptions{}))
	}
	return err
}

// Subscribers returns the ids that have subscribed with exactly that text, oldest
// subscription first. Patterns are not expanded.
func (h *Hub) Subscribers(ctx context.Context, topic string) ([]string, error) {
	queues, err := h.broker.QueuesWithFilter(ctx, topic)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, name := range queues {
		if label, isInbox := strings.CutPrefix(name, inboxPrefix); isInbox {
			id, err := h.idOf(ctx, label)
			if err != nil {
				return nil, err
			}
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Broadcast puts a message in the inbox of every subscriber that matches topic.
func (h *Hub) Broadcast(ctx context.Context, topic string, value []byte) error {
	_, err := h.broker.Publish(ctx, api.Message{Topic: topic, Value: value})
	return err
}

// BroadcastFrom is Broadcast to all but the sender, who need not be a subscriber.
func (h *Hub) BroadcastFrom(ctx context.Context, from, topic string, value []byte) error {
	m := api.Message{Topic: topic, Value: value, From: labelOf(from)}
	if isDigest(m.From) {
		m.Headers = api.Headers{{Key: senderHeader, Value: from}}
	}
	_, err := h.broker.Publish(ctx, m)
	return err
}

// LocalBroadcastSync is Broadcast, for code that wants to say that it relies on
// the message being in the inboxes when the call returns.
func (h *Hub) LocalBroadcastSync(ctx context.Context, topic string, value []byte) error {
	return h.Broadcast(ctx, topic, value)
}

// TopicMatches reports whether a subscription to pattern gets topic's messages.
// A final "*" stands for any text, and nothing else is special.
func TopicMatches(pattern, topic string) bool {
	if start, open := strings.CutSuffix(pattern, "*"); open {
		return strings.HasPrefix(topic, start)
	}
	return topic == pattern
}

// unlessMissing forgives an id that has no inbox.
func unlessMissing(err error) error {
	if errors.Is(err, api.ErrNotFound) {
		return nil
	}
	return err
}

// repeating runs a call that is safe to repeat, and again if a restart or a
// failover leaves its outcome unknown. The client waits for the broker in between.
func repeating(ctx context.Context, call func() error) error {
	const tries = 3
	for try := 1; ; try++ {
		err := call()
		if try == tries || ctx.Err() != nil || !errors.Is(err, api.ErrOutcomeUnknown) || !api.IsTransient(err) {
			return err
		}
	}
}
