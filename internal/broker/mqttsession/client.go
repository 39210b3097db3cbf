// Package mqttsession is the caller's side of MQTT's sessions and shared subscriptions, each of
// which is an ordinary queue. Its clients go by their rights to messages, and not to those queues.
//
// A delivery keeps its sequence number through reconnects and restarts, so its packet id can follow from it.
package mqttsession

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/retained"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/format"
)

type (
	// Options are what a client asks for as it connects.
	Options = machine.SessionOptions
	// Resumption is what a stored session has for a client that connects.
	Resumption = machine.Resumption
	// Subscription is one of a session's.
	Subscription = machine.Subscription
	// SubscriptionChange adds or removes one.
	SubscriptionChange = machine.SubscriptionChange
	// Will is published once its client has gone.
	Will = machine.Will
	// RetainedSearch is a walk over the retained messages that a filter matches.
	RetainedSearch = retained.Search
	// StopRule says which refusals close a client's connection.
	StopRule = machine.StopRule
)

// The rules, and what starts the filter of a shared subscription.
const (
	StopAtQoS0  = machine.StopAtQoS0
	StopAlways  = machine.StopAlways
	SharePrefix = machine.SharePrefix
)

// Service is MQTT's part of one broker. It is safe for concurrent use.
type Service struct {
	broker *broker.Broker
	shard  *shard.Shard

	// mu is held while a shared subscription's queue is made or deleted, so that none
	// goes from under a member that has just joined.
	mu     sync.Mutex
	joined map[machine.QueueName]members
}

// New returns the service of a broker, which must have no other.
func New(b *broker.Broker) *Service {
	return &Service{broker: b, shard: b.Shard(), joined: map[machine.QueueName]members{}}
}

// Client is one connection's way to its session, in one namespace.
type Client struct {
	*Service
	session *broker.Session
	guard   broker.Guard
	stop    StopRule
}

// Client returns that of a connection. Unless no refusal stops it, it must wait for the
// outcomes of each publish before the next.
func (s *Service) Client(session *broker.Session, namespace string, stop StopRule) *Client {
	return &Client{s, session, session.Namespace(namespace), stop}
}

// Pace is [broker.Guard.Pace].
func (c *Client) Pace(messages int) time.Duration { return c.guard.Pace(messages) }

// Filter checks that of a subscription, which may be a shared one. What its channel matches
// is the filter without the group.
func (c *Client) Filter(filter string) (broker.Channel, error) {
	share := ""
	if rest, shared := strings.CutPrefix(filter, SharePrefix); shared {
		var group string
		share = filter
		group, filter, _ = strings.Cut(rest, "/")
		if group == "" || filter == "" || strings.ContainsAny(group, "+#") || len(group) > c.broker.Limits().NameBytes {
			return broker.Channel{}, api.ErrInvalid.Withf(`a shared subscription needs a group's name without wildcards, and a filter, as in "$share/workers/jobs/#"`)
		}
	}
	channel, err := c.guard.Channel(filter, api.SyntaxMQTT, share)
	return channel, c.shard.ConfirmRefusal(err)
}

// Retained takes a search one step further, and returns what that finds.
func (c *Client) Retained(ctx context.Context, search *RetainedSearch) (found []api.Record, err error) {
	if _, err := c.Filter(search.Filter); err != nil {
		return nil, err
	}
	err = c.shard.Read(ctx, func(v shard.View) error {
		found = v.SearchRetained(v.Namespace(c.guard.Name()), search, v.Now)
		return nil
	})
	return found, err
}

// CheckWill tells why a will could not be published as things stand.
func (c *Client) CheckWill(ctx context.Context, m api.Message) error {
	return c.guard.CheckPublish(ctx, m)
}

// PublishWill is for a client that has gone and has no stored session. A will that finds
// no room is left in one that has expired, from which it is tried again.
func (c *Client) PublishWill(ctx context.Context, m api.Message) error {
	c.session.Become(c.session.Identity().PastExpiry())
	if c.IsWide() {
		c.guard = c.session.Namespace(c.guard.Name())
		return c.publishWideWill(ctx, m)
	}
	_, err := c.session.Publish(ctx, c.guard.Name(), []api.Message{m}, broker.RequestID{}).Wait(ctx)
	if !machine.LacksRoom(err) {
		return err
	}
	s, _, err := c.Connect(ctx, Options{Expiry: time.Second, Will: &Will{Message: m}})
	if err == nil {
		_, err = s.Disconnect(0, true)
	}
	return err
}

// CheckSession tells why the client could not have the session of its client id, before any
// connection that has it now is disturbed.
func (c *Client) CheckSession(ctx context.Context, o Options) error {
	_, _, err := c.planConnect(ctx, o)
	return err
}

// Connect resumes, replaces or makes the session of the client's id. It returns none if
// none is stored and none needs to be.
func (c *Client) Connect(ctx context.Context, o Options) (*Session, Resumption, error) {
	for {
		op, needed, err := c.planConnect(ctx, o)
		if err != nil || !needed {
			return nil, Resumption{}, err
		}
		// The answer is near, and not waiting for it would leave the session in use.
		result, err := c.shard.Ask(context.WithoutCancel(ctx), op)
		if machine.IsStale(err) {
			err = c.broker.PublishWills(ctx, []machine.DueWill{result.Connected.Due}, false) // the client is back, so it is now or never
			if err == nil {
				continue
			}
		}
		if err != nil || result.Connected.Connection.Number == 0 {
			return nil, Resumption{}, err
		}
		return &Session{feed{c, c.guard.Managed(op.Name)}, result.Connected.Connection}, result.Connected.Resumption, nil
	}
}

func (c *Client) planConnect(ctx context.Context, o Options) (_ *machine.ConnectSessionOp, needed bool, err error) {
	who := c.session.Identity()
	if o.Will != nil {
		o.Will = &Will{Message: o.Will.Message, Delay: o.Will.Delay, Role: who.ClaimedRole()}
	}
	op := &machine.ConnectSessionOp{User: who.User(), Anyone: who.IsUnchecked(), SessionOptions: o}
	op.Expiry, op.Limit = c.expiry(o.Expiry)
	op.CreateQueueOp, err = c.guard.PlanSessionQueue("client", machine.SessionPrefix+who.Client(), nil, api.None)
	if err == nil && c.IsWide() && o.Expiry > 0 {
		err = ErrKeptWhenWide
	}
	if err != nil || c.IsWide() {
		return nil, false, err
	}
	err = c.shard.Lookup(ctx, func(catalog machine.Catalog) error {
		needed, err = catalog.PlanConnect(op)
		return err
	})
	return op, needed || op.Expiry > 0, err
}

// expiry returns what a session stores of the expiry that its client asks for, and of the operator's cap.
func (s *Service) expiry(asked time.Duration) (expiry, limit time.Duration) {
	expiry, limit = min(asked, machine.Forever), s.broker.SessionDefaults().Expiry
	if s.shard.Format() == format.V1 && limit != 0 {
		return min(expiry, limit), 0
	}
	return expiry, limit
}
