package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/envelope"
	"github.com/fanlog/fanlog/internal/record"
	"github.com/fanlog/fanlog/internal/route"
)

// Subscription is one of an MQTT client's filters, with its options.
type Subscription struct {
	// Filter is one of the queue's, unless it names a shared subscription.
	Filter                     string
	QoS                        uint8
	NoLocal, RetainAsPublished bool
	ID                         uint32

	// A delivery is sent again just as it was sent first. So a subscription
	// governs a span of tickets, and one that has ended, at until, is kept while
	// any of those is out.
	from, until Ticket
}

// Ended reports whether the subscription has been replaced or removed.
func (s *Subscription) Ended() bool { return s.until != 0 }

// Governs reports whether the subscription stood when a message was pulled.
func (s *Subscription) Governs(t Ticket) bool { return s.from <= t && (t < s.until || !s.Ended()) }

// Shared reports whether it is a shared subscription.
func (s *Subscription) Shared() bool { return strings.HasPrefix(s.Filter, SharePrefix) }

func codeSubscription(c *codec.Coder, s *Subscription) {
	codec.String(c, &s.Filter)
	codec.Uint(c, &s.QoS)
	codec.Bool(c, &s.NoLocal)
	codec.Bool(c, &s.RetainAsPublished)
	codec.Uint(c, &s.ID)
	codec.Uint(c, &s.from)
	codec.Uint(c, &s.until)
}

// SubscriptionChange makes, replaces or removes the subscription of one filter.
type SubscriptionChange struct {
	Subscription
	Remove bool
	// SendRetained adds the retained messages that match to the session's queue.
	SendRetained bool
}

// Subscribe makes changes, in order, and returns all of the session's
// subscriptions. The changes must stay within the limit on filters.
func (d *Device) Subscribe(ctx context.Context, changes []SubscriptionChange) ([]Subscription, error) {
	for _, change := range changes {
		if change.Remove {
			continue
		}
		if _, err := d.guard.g.checkMQTTFilter(change.Filter); err != nil {
			return nil, err
		}
	}
	op := &subscribeOp{visit: d.visit, changes: changes}
	if err := d.session.b.do(ctx, op); err != nil {
		return nil, err
	}
	return op.subscriptions, nil
}

// MQTTFilter checks the filter of an MQTT subscription, which may be a shared
// one. What its channel matches is that filter without the group.
func (s *Session) MQTTFilter(namespace, filter string) (Channel, error) {
	c, err := s.Namespace(namespace).checkMQTTFilter(filter)
	return c, s.b.ConfirmRefusal(err)
}

func (g Guard) checkMQTTFilter(filter string) (c Channel, err error) {
	var share string
	if rest, shared := strings.CutPrefix(filter, SharePrefix); shared {
		var group string
		share = filter
		if group, filter, _ = strings.Cut(rest, "/"); group == "" || filter == "" || strings.ContainsAny(group, "+#") || len(group) > g.n.b.options.Limits.NameBytes {
			return c, api.ErrInvalid.Withf(`a shared subscription needs a group's name without wildcards, and a filter, as in "$share/workers/jobs/#"`)
		}
	}
	c = Channel{guard: g, share: share, spec: route.Spec{Filters: []string{filter}, Syntax: api.SyntaxMQTT}}
	if err := cmp.Or(c.spec.Check(g.n.b.options.Limits), c.judge()); err != nil {
		return c, err
	}
	c.selector, err = route.Compile(c.spec)
	return c, err
}

// Permit is [Guard.WhileSubscribed] for a channel that a queue listens to.
func (c Channel) Permit(end func(error)) (release func(), err error) {
	return c.guard.who.permit(c.judge, end)
}

// judge checks the channel's filter, and its group if it is shared.
func (c Channel) judge() error {
	rights, err := c.guard.enter()
	if err != nil {
		return err
	}
	return cmp.Or(rights.JoinShare(c.share), c.guard.MaySubscribe(c.spec.Filters, c.spec.Syntax))
}

type subscribeOp struct {
	visit   visit
	changes []SubscriptionChange

	subscriptions []Subscription
}

func (*subscribeOp) kind() opKind { return opSubscribeDevice }

func (op *subscribeOp) code(c *codec.Coder) {
	op.visit.code(c)
	codec.Slice(c, &op.changes, func(c *codec.Coder, change *SubscriptionChange) {
		codeSubscription(c, &change.Subscription)
		codec.Bool(c, &change.Remove)
		codec.Bool(c, &change.SendRetained)
	})
}

func (op *subscribeOp) apply(m *machine) error {
	box, err := m.visited(op.visit)
	if err != nil {
		return err
	}
	if box.Config.Syntax != api.SyntaxMQTT {
		return api.ErrInvalid.Withf("the syntax of queue %q has been changed from mqtt: change it back, or start a clean session", box.name)
	}
	m.countSharers(box, -1)
	d, next := box.device, box.NextTicket()
	// Each change replaces those before it to the same filter.
	last := make(map[string]int, len(op.changes))
	for i, change := range op.changes {
		last[change.Filter] = i
	}
	d.subscriptions = slices.DeleteFunc(d.subscriptions, func(s Subscription) bool {
		_, changed := last[s.Filter]
		return (changed || s.Ended()) && (s.Shared() || !box.Leased(s.from, cmp.Or(s.until, next)))
	})
	for i := range d.subscriptions {
		if _, changed := last[d.subscriptions[i].Filter]; changed && !d.subscriptions[i].Ended() {
			d.subscriptions[i].until = next
		}
	}
	d.offers = slices.DeleteFunc(d.offers, func(o offer) bool {
		i, changed := last[o.search.Filter]
		return changed && (op.changes[i].Remove || op.changes[i].SendRetained)
	})
	for i, change := range op.changes {
		if change.SendRetained {
			d.offers = append(d.offers, offer{RetainedSearch{Filter: change.Filter}, change.QoS, change.NoLocal, change.ID})
		}
		if last[change.Filter] == i {
			m.changeSubscription(box, change)
		}
	}
	m.countSharers(box, +1)
	m.changeDevice(box)
	m.makeOffers(box)
	op.subscriptions = slices.Clone(d.subscriptions)
	return nil
}

func (m *machine) changeSubscription(box *mailbox, change SubscriptionChange) {
	if !change.Remove {
		change.from, change.until = box.NextTicket(), 0
		box.device.subscriptions = append(box.device.subscriptions, change.Subscription)
	}
	if change.Shared() || box.space.routes.Has(box.selector, box, change.Filter) != change.Remove {
		return
	}
	// Neither can refuse: the filter has been checked, and MQTT has no exclusions.
	m.editCatalog(func() {
		if change.Remove {
			_ = box.removeFilter(change.Filter)
		} else {
			_ = box.addFilter(change.Filter, box.seniority.created)
		}
		box.seniority.later = nil // dating each filter would add a sixth to an offline session
	})
}

// offer is the retained messages that a subscription has yet to be given. They
// are copied into the queue by apply, so none can follow a newer message of its
// topic, and only as the device takes them, so that they push nothing out.
type offer struct {
	search  RetainedSearch
	qos     uint8
	noLocal bool
	id      uint32
}

func codeOffer(c *codec.Coder, o *offer) {
	o.search.code(c)
	codec.Uint(c, &o.qos)
	codec.Bool(c, &o.noLocal)
	codec.Uint(c, &o.id)
}

const (
	// offerBacklog is how many pending messages hold offers back.
	offerBacklog = 256
	// offerSteps bounds the steps of searches in one operation.
	offerSteps = 16
)

func (box *mailbox) takesOffers() bool {
	return len(box.device.offers) > 0 && box.Counts().Pending < offerBacklog && box.Fits(1, 0)
}

func (m *machine) makeOffers(box *mailbox) {
	d := box.device
	for steps := 0; steps < offerSteps && box.takesOffers(); steps++ {
		room := int64(searchSeeks)
		if limit := box.Config.MaxMessages; limit > 0 {
			room = min(room, limit-box.Load().Messages)
		}
		if m.makeOffer(box, &d.offers[0], int(room)); d.offers[0].search.Done {
			d.offers = slices.Delete(d.offers, 0, 1)
		}
		m.changeDevice(box)
	}
}

func (m *machine) makeOffer(box *mailbox, o *offer, most int) {
	builder := builders.Get().(*record.Builder)
	defer builders.Put(builder)
	builder.Start(nil)
	var r record.Record
	m.searchRetained(box.space, &o.search, m.now, most, func(block *record.Block, expires record.Time) {
		if block.Record(0, &r); o.noLocal && r.From == box.clientID() {
			return
		}
		copied := record.Record{
			Place: builder.Len(), Queue: box.name, Topic: r.Topic, From: r.From, User: r.User,
			Key: r.Key, Value: r.Value, Headers: r.Headers, Timestamp: cmp.Or(r.Timestamp, block.Time),
			Envelope: envelope.Address(r.Envelope, min(o.qos, envelope.QoS(r.Envelope)), true, o.id),
		}
		if expires != 0 {
			copied.TTL = between(m.now, expires)
		}
		builder.Add(&copied)
	})
	if count := builder.Len(); count > 0 {
		op := publishOp{space: spaceRef{name: box.space.name}, count: count, parts: []part{{body: builder.Finish(api.CompressionNone)}}}
		// A queue that refuses them is past max_bytes. They are still retained.
		_ = op.apply(m)
	}
}
