package broker

import (
	"cmp"
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

type exchangesGuard struct{ g Guard }

// Exchanges implements [api.Broker].
func (g Guard) Exchanges() api.Exchanges { return exchangesGuard{g} }

// may judges an exchange's name by one of the client's rights.
func (x exchangesGuard) may(use func(*auth.Grant, string) error, name string) error {
	rights, err := x.g.enter()
	if err != nil {
		return err
	}
	return use(rights, name)
}

func (x exchangesGuard) maySee(name string) error { return x.may((*auth.Grant).SeeExchange, name) }

// mayFeed checks an exchange that is to get messages with any routing key.
func (g Guard) mayFeed(exchange string) error {
	return exchangesGuard{g}.may((*auth.Grant).PublishExchange, exchange)
}

// mayCopy checks a message's CC and BCC, where a routing key takes a right of its own.
func mayCopy(rights *auth.Grant, m *api.Message) (err error) {
	exchange, _ := route.RoutingOf(m.Topic)
	for key := range machine.CopiesOf(m.Envelope).Copies {
		if m.Queue != "" {
			err = cmp.Or(err, rights.UseQueue(key))
		} else {
			err = cmp.Or(err, rights.Publish(route.ExchangeTopic(exchange, key)))
		}
	}
	return err
}

// isForItsQueues reports whether whoever may use a queue that has a message may read it, because
// an exchange has put it there. The topics of [api.TopicExchange] go by the subscribe rule.
func isForItsQueues(r *api.Record) bool {
	if exchange, _, ok := route.CutExchange(r.Topic); ok {
		return exchange != api.TopicExchange
	}
	return envelope.IsAMQP(r.Envelope) && strings.HasPrefix(r.Topic, directPrefix)
}

func (x exchangesGuard) Ensure(ctx context.Context, name string, config api.ExchangeConfig) error {
	err := x.may((*auth.Grant).DeclareExchange, name)
	if err != nil && name == api.TopicExchange {
		err = x.g.MayEnter()
	}
	if err == nil && config.Alternate != "" {
		err = cmp.Or(x.may((*auth.Grant).BindExchange, name), x.g.mayFeed(config.Alternate))
	}
	if err != nil {
		return err
	}
	return x.g.n.ensureExchange(ctx, name, config)
}

func (x exchangesGuard) Get(ctx context.Context, name string) (api.Exchange, error) {
	if err := x.maySee(name); err != nil {
		return api.Exchange{}, err
	}
	return x.g.n.exchange(ctx, name)
}

func (x exchangesGuard) List(ctx context.Context, page api.Page) ([]api.Exchange, error) {
	list := func(ctx context.Context, page api.Page) ([]api.Exchange, error) {
		return fromCatalog(ctx, x.g.n, func(s machine.Namespace) ([]api.Exchange, error) { return s.Exchanges(page) })
	}
	return visible(ctx, x.g, page, list, func(e api.Exchange) string { return e.Name }, x.maySee)
}

func (x exchangesGuard) Delete(ctx context.Context, name string, options api.DeleteExchangeOptions) error {
	if err := x.may((*auth.Grant).DeclareExchange, name); err != nil {
		return err
	}
	if _, err := x.g.n.exchange(ctx, name); err != nil {
		return err
	}
	ctx = x.g.n.audit(ctx, "exchange.delete", name, "")
	return x.g.n.b.redefine(ctx, &machine.DeleteExchangeOp{Namespace: x.g.n.name, Name: strings.Clone(name), IfUnused: options.IfUnused})
}

// mayBind checks both ends of a binding.
func (x exchangesGuard) mayBind(ctx context.Context, exchange string, b *api.Binding) (err error) {
	if exchange == api.TopicExchange {
		filter, syntax := route.BindingFilter(b.Key)
		err = x.g.MaySubscribe([]string{filter}, syntax)
	} else {
		err = x.may((*auth.Grant).BindExchange, exchange)
	}
	switch {
	case err != nil:
		return err
	case b.Queue != "":
		return x.g.MayUseQueue(ctx, b.Queue)
	case b.Exchange != "":
		return x.g.mayFeed(b.Exchange)
	}
	return nil
}

func (x exchangesGuard) Bind(ctx context.Context, exchange string, b api.Binding) error {
	err := x.mayBind(ctx, exchange, &b)
	if err == nil && b.Queue != "" { // a binding makes it match more, as a filter would
		err = x.g.mayLimit(ctx, b.Queue, func(to *api.QueueConfig) { to.Filters = append(to.Filters, route.ExchangeTopic(exchange, "")) })
	}
	if err != nil {
		return err
	}
	return x.g.n.bind(ctx, exchange, b, true)
}

func (x exchangesGuard) Unbind(ctx context.Context, exchange string, b api.Binding) error {
	if err := x.mayBind(ctx, exchange, &b); err != nil {
		return err
	}
	return x.g.n.bind(ctx, exchange, b, false)
}

// Bindings leaves out those that lead to what the client may not use.
func (x exchangesGuard) Bindings(ctx context.Context, exchange string) (shown []api.Binding, err error) {
	if err := x.maySee(exchange); err != nil {
		return nil, err
	}
	err = x.g.eachBindings(ctx, exchange, func(page []machine.Binding) error {
		if err := budget.From(ctx).Need(ctx, bindingsFootprint(page)); err != nil {
			return err
		}
		for _, b := range page {
			if (b.Queue != "" && x.g.MayConsume(ctx, b.Queue) == nil) || (b.Exchange != "" && x.maySee(b.Exchange) == nil) {
				shown = append(shown, describeBinding(b))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return shown, nil
}

// eachBindings visits all of an exchange's bindings, a page at a time and with no lock held.
func (g *Guard) eachBindings(ctx context.Context, exchange string, visit func(page []machine.Binding) error) error {
	const pageSize = 1024
	ctx, err := g.n.confirm(ctx)
	if err != nil {
		return err
	}
	for after := (*machine.Binding)(nil); ; {
		page, err := fromCatalog(ctx, g.n, func(s machine.Namespace) ([]machine.Binding, error) { return s.Bindings(exchange, after, pageSize) })
		if err == nil {
			err = visit(page)
		}
		if err != nil || len(page) < pageSize {
			return err
		}
		after = &page[pageSize-1]
	}
}

// bindingsFootprint is about what they take in a list, in a door's shape, and encoded.
func bindingsFootprint(bindings []machine.Binding) (bytes int) {
	for _, b := range bindings {
		bytes += 384 + 4*(len(b.Queue)+len(b.Exchange)+len(b.Key))
		for _, argument := range b.Arguments {
			bytes += 256 + 4*len(argument.Key) + 16*len(argument.Value) // which is decoded
		}
	}
	return bytes
}
