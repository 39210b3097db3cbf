// Package push consumes a queue by POSTing each message to a URL. It is an ordinary consumer,
// and keeps nothing durable.
//
// # Guarantees
//
//   - A message is completed only after a 2xx, and so is sent at least once.
//   - While the endpoint is down, it gets one request at a time, and no attempt is spent.
//   - Silence fails a message for good only if the endpoint has answered others meanwhile.
//   - It connects only to the URL's host, at an address that it has judged. It follows no
//     redirect and uses no proxy.
//   - No text of a message can start a header, and no error repeats a secret.
package push

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/delivery/consume"
)

// Consumer is the name that a queue shows for its push.
const Consumer = "fanlog-push"

const (
	firstProbePause, longestProbePause = 250 * time.Millisecond, 5 * time.Second
	// longestPostponement bounds how long a probe, or the message that it has tried, waits for the next.
	longestPostponement = 5 * time.Minute
	// stopGrace is how long the requests under way may go on, once a pusher is told to stop.
	stopGrace = 5 * time.Second
)

// Queue is what a pusher consumes.
type Queue interface {
	api.Queue
	// Postpone releases a message, and has it wait so long.
	Postpone(ctx context.Context, wait time.Duration, receipt api.Receipt) error
	// IsLastAttempt reports whether a message that fails that one gets no other.
	IsLastAttempt(ctx context.Context, attempt int) bool
}

// Pusher is the consumer of one queue, with one set of settings.
type Pusher struct {
	queue    Queue
	endpoint *endpoint
	health   health
	logger   *slog.Logger
}

// New returns a pusher for settings that have been checked.
func New(q Queue, config api.Push, network *Network, logger *slog.Logger) *Pusher {
	p := &Pusher{queue: q, endpoint: newEndpoint(q.Name(), config, network), logger: logger}
	p.health.status = api.PushStatus{State: api.EndpointUntried, Since: time.Now().UTC()}
	return p
}

// Status is safe for concurrent use.
func (p *Pusher) Status() *api.PushStatus { return p.health.describe() }

// Run pushes until ctx ends, and then gives the requests under way a moment, unless alive has ended too.
func (p *Pusher) Run(ctx, alive context.Context) {
	defer p.endpoint.transport.CloseIdleConnections()
	requests, abort := context.WithCancel(alive)
	defer abort()
	context.AfterFunc(ctx, func() {
		backoff.Sleep(requests, stopGrace)
		abort()
	})
	// What a crash or a change of leader has left leased need not wait for its lease to run out.
	if info, err := p.queue.Info(ctx); err == nil && info.Counts.Active+info.Counts.Delayed > 0 {
		p.report(ctx, p.queue.Leave(ctx, Consumer))
	}
	for ctx.Err() == nil {
		pause := p.health.probePause()
		backoff.Sleep(ctx, pause)
		if err := p.consume(ctx, requests, pause > 0); err != nil {
			p.report(ctx, err)
			backoff.Sleep(ctx, time.Second)
		}
	}
}

// consume pushes until the endpoint is found to be down or, if it probes, one message.
func (p *Pusher) consume(ctx, requests context.Context, probes bool) error {
	options := []api.ConsumeOption{api.ConsumerName(Consumer), api.Concurrency(p.endpoint.config.Concurrency)}
	if probes {
		options = append(options, api.Concurrency(1), api.Prefetch(api.None))
	}
	session, end := context.WithCancel(ctx)
	defer end()
	return consume.Queue(session, p.queue, func(leased context.Context, d api.Delivery) error {
		if session.Err() != nil {
			return session.Err() // which releases the message
		}
		a := p.endpoint.send(leased, requests, &d)
		if a.abandoned {
			end()
			return session.Err()
		}
		down := p.note(&a)
		if down || probes {
			end()
		}
		if !down {
			p.spare(requests, &a, &d)
			return a.outcome()
		}
		// The message itself may be what the endpoint chokes on, so the next probe takes another.
		if a.connected {
			p.report(ctx, p.queue.Postpone(requests, max(a.retryAfter, p.health.postponement()), d.Receipt))
		}
		return session.Err()
	}, options...)
}

// spare keeps a message from failing for good by what may be the start of an outage. Its failure then finds the lease ended.
func (p *Pusher) spare(ctx context.Context, a *answer, d *api.Delivery) {
	if a.silent() && p.queue.IsLastAttempt(ctx, d.Attempt) && !p.health.blames(a) {
		p.report(ctx, p.queue.Postpone(ctx, max(a.retryAfter, time.Second), d.Receipt))
	}
}

// note records an answer, and reports whether the endpoint is down.
func (p *Pusher) note(a *answer) (down bool) {
	before, after := p.health.note(a)
	switch {
	case after == api.EndpointDown && before != after:
		p.logger.Warn("a push's endpoint is down; probing it, with no attempts spent", "error", a.Error)
	case before == api.EndpointDown && before != after:
		p.logger.Info("a push's endpoint answers again")
	}
	return after == api.EndpointDown
}

func (p *Pusher) report(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, api.ErrNotFound) && !errors.Is(err, api.ErrLeaseLost) {
		p.logger.Warn("a push cannot use its queue; trying again", "error", err)
	}
}
