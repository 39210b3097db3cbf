package hub_test

import (
	"cmp"
	"context"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/hub"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestCallsThatAreCutOffAreMadeAgain(t *testing.T) {
	r := start(t, broker.Options{Memory: true}, false)
	h := hub.Named(flakyBroker{r.connect(), new(everyOther)}, "chat")
	r.subscribe("a", "ana")
	r.ok(h.Subscribe(ctx, "b", "ana"))
	r.say("b", "hello")
	r.say("b", "again")
	messages, err := h.Take(ctx, "ana", time.Minute)
	r.ok(err)
	if len(messages) != 2 || string(messages[0].Value) != "hello" {
		t.Fatalf("took %+v", messages)
	}
}

// everyOther fails each odd call.
type everyOther struct{ calls int }

func (e *everyOther) fails() bool {
	e.calls++
	return e.calls%2 == 1
}

type flakyBroker struct {
	api.Broker
	*everyOther
}

func (b flakyBroker) Namespace(name string) api.Broker {
	return flakyBroker{b.Broker.Namespace(name), b.everyOther}
}

func (b flakyBroker) Queue(ctx context.Context, name string) (api.Queue, error) {
	q, err := b.Broker.Queue(ctx, name)
	return flakyQueue{q, b.everyOther}, err
}

type flakyQueue struct {
	api.Queue
	*everyOther
}

func (q flakyQueue) AddFilter(ctx context.Context, filter string) error {
	if q.fails() {
		return api.ErrOutcomeUnknown
	}
	return q.Queue.AddFilter(ctx, filter)
}

func (q flakyQueue) Pull(ctx context.Context, options api.PullOptions) ([]api.Delivery, error) {
	if q.fails() {
		options.Limit, options.Wait = 1, 0
		_, err := q.Queue.Pull(ctx, options) // whose answer is lost
		return nil, cmp.Or[error](err, api.ErrOutcomeUnknown)
	}
	return q.Queue.Pull(ctx, options)
}
