package broker

import (
	"context"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/live"
)

// Session is one connection's way into the broker. Its calls return once they
// are proposed, so that a door can propose all that it has read and have it
// share one commit. They keep none of the memory that they are given.
//
// Publishes keep their order as long as they come from one goroutine.
type Session struct {
	b   *Broker
	who atomic.Pointer[Identity]
	// producer is the last id that the client gave, and what stands for it.
	producer atomic.Pointer[producerAlias]
	// inFlight counts the publishes that subscriptions have yet to get. While
	// there are any, one that could skip the journal would overtake them.
	inFlight atomic.Int32
	stop     StopRule

	tied map[tie]struct{} // under the broker's ties.mu
}

// NewSession returns a session with no limit on access: a door uses
// [Identity.NewSession].
func (b *Broker) NewSession() *Session { return b.owner.NewSession() }

// NewSession returns a session, which its door must close.
func (id *Identity) NewSession() *Session {
	s := &Session{b: id.b}
	s.who.Store(id)
	return s
}

// Identity returns who the session's calls are judged as.
func (s *Session) Identity() *Identity { return s.who.Load() }

// Become is for a client that logs in on an open connection. Subscriptions that
// it has made stay those of who it was.
func (s *Session) Become(id *Identity) {
	s.who.Store(id)
	s.producer.Store(nil)
}

// Namespace is that of the session's identity. Every call goes through it.
func (s *Session) Namespace(name string) Guard { return s.Identity().Namespace(name) }

// queue returns a queue that the client may use.
func (s *Session) queue(ctx context.Context, namespace, name string) (queueHandle, error) {
	q := s.Namespace(namespace).queue(name)
	return q.q, q.check(ctx)
}

// Publish is [api.Broker.PublishBatch]. It blocks only while too much is proposed.
func (s *Session) Publish(ctx context.Context, namespace string, messages []api.Message, p Producer) *Pending {
	return s.b.confirmPending(s.Namespace(namespace).publish(ctx, messages, s.alias(p), s))
}

// Settle is any of the methods of [api.Queue] that take receipts.
func (s *Session) Settle(ctx context.Context, namespace, queue string, settlement Settlement) *Pending {
	return s.b.confirmPending(s.Namespace(namespace).queue(queue).settle(ctx, settlement, s))
}

// Pull is [api.Queue.Pull]. The parcel that each gets is reused.
func (s *Session) Pull(ctx context.Context, namespace, queue string, o api.PullOptions, each func(*Parcel)) error {
	if o.Streaming {
		if err := s.Tie(namespace, queue, o.Consumer); err != nil {
			return err
		}
	}
	return s.Namespace(namespace).queue(queue).pull(ctx, o, func(int) {}, each)
}

// Subscribe is [api.Broker.Subscribe].
func (s *Session) Subscribe(namespace string, config api.SubscribeConfig) (*live.Buffer, error) {
	return s.Namespace(namespace).subscribe(context.Background(), config)
}

// Pending is a call that may still be on its way.
type Pending struct {
	// Either call is set, and perhaps publish, or the answer is already known.
	call    *call
	publish *publishOp
	results []api.PublishResult
	err     error
	// who, if set, may not be told all of a refusal.
	who *Identity
}

// Ready reports whether Wait would return at once.
func (p *Pending) Ready() bool {
	if p.call == nil {
		return true
	}
	select {
	case <-p.call.done:
		return true
	default:
		return false
	}
}

// Wait returns the answer: a result for each message that was published.
func (p *Pending) Wait(ctx context.Context) ([]api.PublishResult, error) {
	if p.call == nil {
		return p.results, p.err
	}
	if err := p.call.wait(ctx); err != nil {
		return nil, p.who.discreet(err)
	}
	if p.publish == nil {
		return nil, nil
	}
	return p.publish.results, nil
}
