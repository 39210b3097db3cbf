package mqtt

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// subscription is what a connection holds for one filter.
type subscription struct {
	mqttsession.Subscription
	// cancel stops its messages, or for a stored session the watch on its rights.
	cancel func()
	entry  *entry             // if it is fed from the connection's buffer
	share  *mqttsession.Share // if it is shared
}

func (s *subscription) close(unsubscribed bool) error {
	s.cancel()
	if s.share == nil {
		return nil
	}
	return s.share.Leave(unsubscribed)
}

// amendment is the effects of one SUBSCRIBE or UNSUBSCRIBE that come after all
// of its filters have been judged.
type amendment struct {
	changes []mqttsession.SubscriptionChange
	// replaced are closed once the session no longer has them.
	replaced []*subscription
}

// subscribe serves SUBSCRIBE and UNSUBSCRIBE. It keeps the lock throughout, so
// that no feed sends anything by a subscription before its SUBACK.
func (c *conn) subscribe(f packet.Frame) error {
	request, err := packet.ParseSubscribe(c.peer.Version, f, c.server.broker.Limits().Filters)
	if err != nil {
		return err
	}
	answer, reasons, text := packet.TypeSuback, make([]packet.Reason, len(request.Requests)), ""
	if f.Type == packet.TypeUnsubscribe {
		answer = packet.TypeUnsuback
	}
	if err := c.peer.CheckAnswer(c.peer.AppendSuback(nil, answer, request.ID, reasons, text)); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var a amendment
	for i := 0; i < len(reasons) && err == nil; i++ {
		r := request.Requests[i]
		var refusal error
		if f.Type == packet.TypeUnsubscribe {
			reasons[i], refusal = c.remove(r.Filter, &a)
		} else {
			reasons[i], refusal = packet.Reason(r.QoS), c.add(r, request.SubscriptionID, &a)
		}
		if refusal != nil {
			reasons[i], err = c.refusalOfFilter(refusal)
			text = cmp.Or(text, refusal.Error())
		}
	}
	if err := cmp.Or(c.amend(&a), err); err != nil {
		return err
	}
	if f.Type == packet.TypeSubscribe && len(a.changes) > 0 {
		if err := c.client.AwaitListening(c.server.Serving); err != nil {
			return err
		}
	}
	c.out.add(c.peer.AppendSuback(c.out.bytes(), answer, request.ID, reasons, text))
	return nil
}

var errTooManyFilters = errors.New("the client has reached the limit on filters: cover several with a wildcard, or raise the limit")

// reservedPrefixError refuses a filter that is valid MQTT, and so ends no connection.
type reservedPrefixError struct{ error }

// refusalOfFilter returns the reason code for one filter, or else why the connection ends.
func (c *conn) refusalOfFilter(err error) (packet.Reason, error) {
	reason, ok := refusalOf(err)
	switch {
	case errors.Is(err, errTooManyFilters):
		return packet.QuotaExceeded, nil
	case isRefusal(err, mqttsession.ErrSharedWhenWide):
		return packet.SharesNotSupported, nil
	case errors.As(err, new(reservedPrefixError)):
		return packet.FilterInvalid, nil
	case errors.Is(err, api.ErrInvalid) && c.peer.Version != packet.V5, !ok:
		return reason, err // version 3.1.1 counts a filter that is not valid as a broken protocol
	case reason == packet.ImplementationSpecific:
		return packet.FilterInvalid, nil
	}
	return reason, nil
}

func (c *conn) add(r packet.Request, id uint32, a *amendment) error {
	existed := c.subscriptions[r.Filter] != nil
	if !existed && len(c.subscriptions) >= c.server.broker.Limits().Filters {
		return errTooManyFilters
	}
	s := mqttsession.Subscription{Filter: r.Filter, QoS: r.QoS, NoLocal: r.NoLocal, RetainAsPublished: r.RetainAsPublished, ID: id}
	if err := route.CheckPrefixes(api.SyntaxMQTT, r.Filter); err != nil && !existed && !s.Shared() {
		return reservedPrefixError{err}
	}
	if c.bridge {
		s.NoLocal, s.RetainAsPublished = !s.Shared(), true
	}
	if err := c.open(s, a); err != nil {
		return err
	}
	sendRetained := !s.Shared() && (r.RetainHandling == packet.RetainAlways || (r.RetainHandling == packet.RetainIfNew && !existed))
	a.changes = append(a.changes, mqttsession.SubscriptionChange{Subscription: s, SendRetained: sendRetained})
	return nil
}

// open starts a subscription. One that it replaces ends later, so that no
// message falls between the two.
func (c *conn) open(s mqttsession.Subscription, a *amendment) error {
	channel, err := c.client.Filter(s.Filter)
	if err != nil {
		return err
	}
	opened := &subscription{Subscription: s}
	if c.mqttSession == nil && !s.Shared() {
		opened.entry, opened.cancel = c.table.add(s), channel.Listen(c.openBuffer(s.QoS))
	} else {
		opened.cancel, err = channel.Permit(c.revoke)
	}
	if err != nil {
		return err
	}
	if s.Shared() {
		if err := c.join(opened); err != nil {
			opened.cancel()
			return err
		}
	}
	if old := c.subscriptions[s.Filter]; old != nil {
		a.replaced = append(a.replaced, old)
	} else if c.subscriptions == nil {
		c.subscriptions = map[string]*subscription{}
	}
	c.subscriptions[s.Filter] = opened
	return nil
}

func (c *conn) join(s *subscription) (err error) {
	s.share, err = c.client.JoinShare(c.ctx(), s.Filter, s.QoS)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(c.feeding)
	release := s.cancel
	s.cancel = func() {
		stop()
		release()
	}
	c.startFeed(func() error { return c.feedFromShare(ctx, s) })
	return nil
}

func (c *conn) remove(filter string, a *amendment) (packet.Reason, error) {
	old := c.subscriptions[filter]
	if old == nil {
		if _, err := c.client.Filter(filter); errors.Is(err, api.ErrInvalid) {
			return packet.FilterInvalid, err
		}
		return packet.NoSubscription, nil
	}
	delete(c.subscriptions, filter)
	a.replaced = append(a.replaced, old)
	a.changes = append(a.changes, mqttsession.SubscriptionChange{Subscription: old.Subscription, Remove: true})
	return packet.Success, nil
}

func (c *conn) amend(a *amendment) (err error) {
	if c.mqttSession == nil {
		err = c.offerRetained(a.changes)
	} else if len(a.changes) > 0 {
		var all []mqttsession.Subscription
		all, err = c.mqttSession.Subscribe(c.ctx(), a.changes)
		if err == nil {
			c.table.reset(all)
		}
	}
	for _, s := range a.replaced {
		if s.entry != nil {
			c.table.remove(s.entry)
		}
		err = cmp.Or(err, s.close(true))
	}
	c.changed.Broadcast()
	return err
}

// restore opens a stored session's subscriptions, and removes those that its
// client may no longer have.
func (c *conn) restore(subscriptions []mqttsession.Subscription) error {
	c.table.reset(subscriptions)
	var a amendment
	for _, s := range slices.DeleteFunc(subscriptions, func(s mqttsession.Subscription) bool { return s.Ended() }) {
		if err := c.open(s, &a); errors.Is(err, api.ErrForbidden) || errors.Is(err, api.ErrTooLarge) {
			c.server.Clients.Note("deleted a subscription", c.remote, c.clientID, err)
			a.changes = append(a.changes, mqttsession.SubscriptionChange{Subscription: s, Remove: true})
		} else if err != nil {
			return err
		}
	}
	return c.amend(&a)
}
