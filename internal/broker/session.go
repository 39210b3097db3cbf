package broker

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/delivery/wide"
	"github.com/fanlog/fanlog/internal/machine"
)

// Session is one connection's way into the broker. Its calls return once they
// are proposed, so that a door can propose all that it has read and have it
// share one commit. They keep none of the memory that they are given.
//
// Publishes keep their order as long as they come from one goroutine.
type Session struct {
	b   *Broker
	who atomic.Pointer[auth.Identity]
	// producer is the last id that the client gave, and what stands for it.
	producer atomic.Pointer[producerAlias]
	// inFlight counts the publishes that subscriptions have yet to get. While
	// there are any, one that could skip the journal would overtake them.
	inFlight atomic.Int32
	// landed is told when that falls to zero. It is nil unless the broker keeps a slice.
	landed chan struct{}
	// published, unless nil, counts its messages for its door.
	published *atomic.Int64

	bound map[consumerBinding]struct{} // under the broker's bindings.mu
}

// NewSession returns a client's session, which its door must close.
func (b *Broker) NewSession(who *auth.Identity) *Session {
	s := &Session{b: b}
	s.who.Store(who)
	if b.Slice().IsWide() {
		s.landed = make(chan struct{}, 1)
	}
	return s
}

// Identity returns who the session's calls are judged as.
func (s *Session) Identity() *auth.Identity { return s.who.Load() }

// countInFlight does nothing without a session.
func (s *Session) countInFlight(change int32) {
	if s != nil && s.inFlight.Add(change) == 0 && s.landed != nil {
		select {
		case s.landed <- struct{}{}:
		default:
		}
	}
}

// confirm is [shard.Shard.ConfirmRefusal] for a call that may not have been proposed.
func (s *Session) confirm(p *Pending) *Pending {
	if p.err != nil {
		p.err = s.b.shard.ConfirmRefusal(p.err)
	}
	return p
}

// Become is for a client that logs in on an open connection. Subscriptions that
// it has made stay those of who it was.
func (s *Session) Become(id *auth.Identity) {
	s.who.Store(id)
	s.producer.Store(nil)
}

// Namespace is that of the session's identity. Every call goes through it.
func (s *Session) Namespace(name string) Guard {
	g := s.b.Guard(s.Identity(), name)
	g.n.published = s.published
	return g
}

// queue returns a queue that the client may consume.
func (s *Session) queue(ctx context.Context, namespace, name string) (queueHandle, error) {
	q := s.Namespace(namespace).queue(name)
	return q.q, q.checkConsume(ctx)
}

// Publish is [api.Broker.PublishBatch]. It blocks only while too much is proposed.
func (s *Session) Publish(ctx context.Context, namespace string, messages []api.Message, p RequestID) *Pending {
	g := s.Namespace(namespace)
	if g.IsWide() {
		return s.confirm(s.publishAcross(ctx, g, messages, s.alias(p)))
	}
	return s.confirm(g.publishBy(ctx, messages, s.alias(p), s, false, nil))
}

// PublishEach has the effect of one Publish for each message, in order, so that
// a refusal fails no neighbour. While none is refused it costs what one batch does.
func (s *Session) PublishEach(ctx context.Context, namespace string, messages []api.Message) *Outcomes {
	g := s.Namespace(namespace)
	if outcomes := s.PublishEachAcross(ctx, g, messages, machine.StopNever); outcomes != nil {
		return outcomes
	}
	batch := func(from, to int) *Pending { return s.ProposeEach(ctx, g, messages[from:to]) }
	return EachInParts(len(messages), batch, func(i int) *Pending { return s.Publish(ctx, namespace, messages[i:i+1], RequestID{}) })
}

// ProposeEach makes one operation of messages that are each published or refused by themselves: see [EachInParts].
func (s *Session) ProposeEach(ctx context.Context, g Guard, messages []api.Message) *Pending {
	return s.PublishBy(ctx, g, messages, false, func(op *machine.PublishOp) machine.Op { return &machine.PublishEachOp{PublishOp: *op} })
}

// PublishBy is Publish, with a say in the operation that carries the messages. A durable one
// goes through the journal whether or not anything wants them.
func (s *Session) PublishBy(ctx context.Context, g Guard, messages []api.Message, durable bool, carry func(*machine.PublishOp) machine.Op) *Pending {
	return s.confirm(g.publishBy(ctx, messages, RequestID{}, s, durable, carry))
}

// Settle is any of the methods of [api.Queue] that take receipts.
func (s *Session) Settle(ctx context.Context, namespace, queue string, settlement Settlement) *Pending {
	g := s.Namespace(namespace)
	if own := s.b.Slice(); g.IsWide() && wide.SliceOfAll(settlement.Receipts, own.Width) != own.Index {
		return g.settleAcross(ctx, queue, settlement)
	}
	return s.confirm(g.queue(queue).settle(ctx, settlement, s))
}

// PullAcross is [api.Queue.Pull] for a namespace that [Guard.IsWide].
func (s *Session) PullAcross(ctx context.Context, namespace, queue string, o api.PullOptions) ([]api.Delivery, error) {
	if o.Streaming {
		if err := s.Bind(namespace, queue, o.Consumer); err != nil {
			return nil, err
		}
	}
	o.Streaming = false // it is tied to this session, and not to the broker's own connections
	return s.Namespace(namespace).widened().QueueNamed(queue).Pull(ctx, o)
}

// Pull is [api.Queue.Pull] for any other. The batch that each gets is reused.
func (s *Session) Pull(ctx context.Context, namespace, queue string, o api.PullOptions, each func(*DeliveryBatch)) error {
	if o.Streaming {
		if err := s.Bind(namespace, queue, o.Consumer); err != nil {
			return err
		}
	}
	return s.Namespace(namespace).queue(queue).pull(ctx, o, func(int) {}, each)
}

// Subscribe is [api.Broker.Subscribe].
func (s *Session) Subscribe(ctx context.Context, namespace string, config api.SubscribeConfig) (*live.Buffer, error) {
	return s.Namespace(namespace).subscribe(ctx, config)
}

// consumerBinding is a consumer that lasts as long as a session.
type consumerBinding struct{ namespace, queue, consumer string }

// consumerBindings knows the session of each bound consumer. The newest to ask has it, so
// that a connection which is found dead late cannot end a consumer that has
// reconnected.
type consumerBindings struct {
	mu       sync.Mutex
	sessions map[consumerBinding]*Session
}

// Bind makes a consumer leave its queue when the session is closed.
func (s *Session) Bind(namespace, queue, consumer string) error {
	if err := s.Namespace(namespace).MayConsume(context.Background(), queue); err != nil {
		return err
	}
	bindings := &s.b.bindings
	bindings.mu.Lock()
	defer bindings.mu.Unlock()
	binding := consumerBinding{cmp.Or(namespace, api.DefaultNamespace), queue, consumer}
	switch old := bindings.sessions[binding]; {
	case old == s:
		return nil
	case old != nil:
		delete(old.bound, binding)
	case bindings.sessions == nil:
		bindings.sessions = map[consumerBinding]*Session{}
	}
	if s.bound == nil {
		s.bound = map[consumerBinding]struct{}{}
	}
	binding = consumerBinding{strings.Clone(binding.namespace), strings.Clone(queue), strings.Clone(consumer)}
	bindings.sessions[binding], s.bound[binding] = s, struct{}{}
	return nil
}

// Unbind undoes Bind.
func (s *Session) Unbind(namespace, queue, consumer string) {
	bindings := &s.b.bindings
	bindings.mu.Lock()
	defer bindings.mu.Unlock()
	if binding := (consumerBinding{cmp.Or(namespace, api.DefaultNamespace), queue, consumer}); bindings.sessions[binding] == s {
		delete(bindings.sessions, binding)
		delete(s.bound, binding)
	}
}

// Close ends the session. Its bound consumers leave, unless it is the server that
// is going away: then their leases wait for them through the restart.
func (s *Session) Close(leave bool) {
	bindings := &s.b.bindings
	bindings.mu.Lock()
	defer bindings.mu.Unlock()
	for binding := range s.bound {
		delete(bindings.sessions, binding)
		if g := s.b.Guard(s.b.auth.Owner(), binding.namespace); leave && g.IsWide() {
			// Should that fail, its leases run out.
			go func() { _ = g.widened().QueueNamed(binding.queue).Leave(s.b.shard.Context(), binding.consumer) }()
			continue
		}
		// A queue that has gone has nothing to take back.
		q := queueHandle{s.b.namespace(binding.namespace), binding.queue}
		if id, err := q.id(s.b.shard.Provisional(context.Background())); leave && err == nil {
			s.b.shard.Propose(&machine.LeaveOp{Queue: id, Consumer: binding.consumer})
		}
	}
	s.bound = nil
}
