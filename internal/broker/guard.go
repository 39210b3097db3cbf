package broker

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// Guard is a namespace as one client may use it, and the one judge of
// access. Every call is judged by the rights of that moment, and by the name
// before anything is looked up, so a refusal does not tell what exists.
//
// Neither it nor its handles inherit a method of their interfaces. One that is added to
// the API therefore does not compile until it has been written, with its check first.
type Guard struct {
	who *auth.Identity
	n   namespace
}

var _ api.Broker = Guard{}

// Guard returns a client's view of a namespace. Closing it does nothing.
func (b *Broker) Guard(who *auth.Identity, namespace string) Guard {
	n := b.namespace(namespace)
	n.user, n.who = who.User(), who
	return Guard{who, n}
}

// Name is that of the namespace.
func (g Guard) Name() string { return g.n.name }

// enter returns the client's rights, if it may be in the namespace at all.
func (g Guard) enter() (*auth.Grant, error) {
	rights, err := g.who.Rights()
	if err != nil {
		return nil, err
	}
	return rights, rights.Enter(g.n.name)
}

// watch is enter for a look at figures, which a monitor may take in any namespace.
func (g Guard) watch() (*auth.Grant, error) {
	rights, err := g.enter()
	if rights != nil && rights.Monitors() {
		return rights, nil
	}
	return rights, err
}

// MayEnter checks the login and the namespace, as every other check does first.
func (g Guard) MayEnter() error {
	_, err := g.enter()
	return err
}

// MayPublish checks the topic of each message, and its queue if it names one. A reply takes no right.
func (g Guard) MayPublish(messages ...api.Message) error {
	rights, err := g.enter()
	if err == nil && g.n.b.Slice().IsWide() {
		quotas := rights.Quotas()
		err = g.n.b.checkRoleQuotas(api.Quotas{StoredBytes: quotas.StoredBytes, PublishRate: quotas.PublishRate})
	}
	if err != nil || rights.IsAdmin() {
		return err
	}
	passed := "" // the last topic that did
	for i := range messages {
		m := &messages[i]
		if m.Queue != "" {
			err = rights.UseQueue(m.Queue)
		}
		if err == nil && m.Topic != passed && m.Topic != "" && !isReply(m) {
			passed, err = m.Topic, rights.Publish(m.Topic)
		}
		if err == nil && envelope.HasCopies(m.Envelope) {
			err = mayCopy(rights, m)
		}
		if err != nil {
			return machine.InBatch(err, i, len(messages))
		}
	}
	return nil
}

// MaySubscribe checks all that some filters can match. They may be globs.
func (g Guard) MaySubscribe(filters []string, syntax api.Syntax) error {
	rights, err := g.enter()
	if err != nil || rights.ReadsAll() {
		return err
	}
	if err := (route.Spec{Filters: filters, Syntax: syntax, AllowGlob: true}).Check(g.n.b.options.Limits); err != nil {
		return err
	}
	return rights.Subscribe(filters, syntax)
}

// WhileSubscribed is MaySubscribe for a subscription that a door keeps itself.
// If the client loses the right to it before release is called, end is called
// once. It must not block.
func (g Guard) WhileSubscribed(filters []string, syntax api.Syntax, end func(error)) (release func(), err error) {
	filters = slices.Clone(filters)
	return g.who.Permit(func() error { return g.MaySubscribe(filters, syntax) }, end)
}

// during runs a call that judge allows. One that waits is cut short if judge
// stops allowing it.
func (g Guard) during(ctx context.Context, waits bool, judge func() error, call func(context.Context) error) error {
	if !waits || g.who.HasFixedRights() {
		if err := judge(); err != nil {
			return err
		}
		return call(ctx)
	}
	judged, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	release, err := g.who.Permit(judge, cancel)
	if err != nil {
		return err
	}
	defer release()
	err = call(judged)
	if err != nil && judged.Err() != nil && ctx.Err() == nil {
		return context.Cause(judged)
	}
	return err
}

// Publish implements [api.Broker].
func (g Guard) Publish(ctx context.Context, m api.Message) (api.PublishResult, error) {
	results, err := g.PublishBatch(ctx, []api.Message{m})
	if err != nil {
		return api.PublishResult{}, err
	}
	return results[0], nil
}

// PublishBatch implements [api.Broker].
func (g Guard) PublishBatch(ctx context.Context, messages []api.Message) ([]api.PublishResult, error) {
	if err := g.paceCall(ctx, len(messages)); err != nil {
		return nil, err
	}
	return g.publishBy(ctx, messages, RequestID{}, nil, false, nil).Wait(ctx)
}

// CheckPublish tells why messages could not be published as things stand, short of a full queue or disk.
func (g Guard) CheckPublish(ctx context.Context, messages ...api.Message) error {
	if err := g.MayPublish(messages...); err != nil {
		return g.n.b.shard.ConfirmRefusal(err)
	}
	_, err := g.n.prepare(ctx, messages)
	return err
}

func (g Guard) publishBy(ctx context.Context, messages []api.Message, p RequestID, session *Session, durable bool, carry func(*machine.PublishOp) machine.Op) *Pending {
	if err := g.MayPublish(messages...); err != nil {
		return &Pending{err: err}
	}
	pending := g.propose(ctx, messages, p, session, durable, carry)
	pending.who = g.who
	return pending
}

// discreet keeps from a publisher the names of the queues that have refused it.
func discreet(id *auth.Identity, err error) error {
	switch {
	case id == nil || id.IsAdmin():
	case errors.Is(err, api.ErrQueueFull):
		return api.ErrQueueFull.Withf("a queue that wants the message is full: try again once it has been consumed, or ask an admin")
	case errors.Is(err, api.ErrNotStored):
		return api.ErrNotStored.Withf("no queue or created topic would keep the message, and require_stored is set: try again later, or ask an admin")
	}
	return err
}

// Subscribe implements [api.Broker].
func (g Guard) Subscribe(ctx context.Context, config api.SubscribeConfig) (api.Subscription, error) {
	buffer, err := g.subscribe(ctx, config)
	if err != nil {
		return nil, err
	}
	return buffer, nil
}

func (g Guard) subscribe(ctx context.Context, config api.SubscribeConfig) (*live.Buffer, error) {
	if err := g.MayEnter(); err != nil {
		return nil, err
	}
	var release func()
	buffer, err := g.openSubscription(ctx, config, func() { release() })
	if err != nil {
		return nil, err
	}
	release, err = g.WhileSubscribed(config.Filters, config.Syntax, buffer.Fail)
	if err == nil {
		err = g.AwaitListening(ctx)
	}
	if err != nil {
		buffer.Close()
		return nil, err
	}
	return buffer, nil
}

// Accounts implements [api.Broker].
func (g Guard) Accounts() api.Accounts { return accountsHandle{b: g.n.b, who: g.who} }

// Close implements [api.Broker].
func (g Guard) Close() error { return nil }

// visible fills a page with what the client may see, from as many pages of list
// as that takes.
func visible[T any](ctx context.Context, g Guard, page api.Page,
	list func(context.Context, api.Page) ([]T, error), nameOf func(T) string, check func(name string) error,
) (shown []T, err error) {
	if err := g.MayEnter(); err != nil {
		return nil, err
	}
	request := budget.From(ctx)
	if (g.who.IsAdmin() && request == nil) || page.Limit < 0 {
		return list(ctx, page)
	}
	step := 1024
	if g.who.IsAdmin() && page.Limit > 0 {
		step = min(step, page.Limit)
	}
	// An item is in the list, in its door's shape, and encoded.
	itemCost := 256 + 4*int(reflect.TypeFor[T]().Size())
	for next := (api.Page{Prefix: page.Prefix, After: page.After, Limit: step}); ; {
		items, err := list(ctx, next)
		if err != nil {
			return nil, err
		}
		if err := request.Need(ctx, itemCost*len(items)); err != nil {
			return nil, err
		}
		for _, item := range items {
			next.After = nameOf(item)
			if !g.who.IsAdmin() && check(next.After) != nil {
				continue
			}
			shown = append(shown, item)
			if len(shown) == page.Limit {
				return shown, nil
			}
		}
		if len(items) < step {
			return shown, nil
		}
	}
}

func itself(name string) string { return name }
