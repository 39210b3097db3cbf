package declare

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Exchange is a declared exchange, with bindings from it. A built-in one needs no settings.
type Exchange struct {
	Entry
	Config   api.ExchangeConfig
	Bindings []api.Binding
}

// planExchanges follows the queues. No exchange is deleted, but a binding that is no longer listed is.
func (p *planner) planExchanges(ctx context.Context) error {
	for _, plan := range []func(context.Context, Exchange) error{p.planExchange, p.planBindings} {
		for _, x := range p.Lists.Exchanges {
			if err := plan(ctx, x); err != nil {
				return x.blame(exchangeKind, err)
			}
		}
	}
	before := maps.Clone(p.last)
	for _, it := range p.removed(bindingKind) {
		var saved declaredBinding
		if json.Unmarshal([]byte(before[it][bindingSetting]), &saved) != nil {
			continue // a crash has left it in doubt, before it was made
		}
		_, namespace, _ := it.parts()
		p.deletes(it)
		p.step(func(ctx context.Context) error {
			return p.broker.Namespace(namespace).Exchanges().Unbind(ctx, saved.Source, api.Binding(saved.Binding))
		})
	}
	for _, it := range p.removed(exchangeKind) {
		p.warn("%s is no longer in the configuration, and is kept: delete it if it is not needed", it)
	}
	return nil
}

func exchangeSettings(c api.ExchangeConfig) settings { return settingsOf(jsonform.ExchangeConfig(c)) }

func (p *planner) planExchange(ctx context.Context, x Exchange) error {
	it, exchanges, given := x.item(exchangeKind), p.broker.Namespace(x.Namespace).Exchanges(), exchangeSettings(x.Config)
	changed := p.say(it, given)
	found, err := exchanges.Get(ctx, x.Name)
	switch has := exchangeSettings(found.ExchangeConfig); {
	case errors.Is(err, api.ErrNotFound):
		if p.creates(it, len(changed) > 0) {
			p.step(func(ctx context.Context) error { return x.blame(exchangeKind, exchanges.Ensure(ctx, x.Name, x.Config)) })
		}
	case err != nil:
		return err
	default:
		for _, name := range has.differences(has.with(given, given.names())) {
			p.warn("%s: %s is %s, and not %s as in the configuration; it cannot change, so delete the exchange to have it made anew", it, name, has.show(name), given.show(name))
		}
	}
	return nil
}

// bindingSetting is a binding's only one, and has all of it.
const bindingSetting = "binding"

type declaredBinding struct {
	Source string `json:"source"`
	jsonform.Binding
}

func (d declaredBinding) item(namespace string) item {
	name := fmt.Sprintf("%s to %s by '%s'", d.Source, cmp.Or(d.Queue, "exchange "+d.Exchange), d.Key)
	if len(d.Arguments) > 0 {
		arguments, _ := json.Marshal(d.Arguments) // the caller has tried all of it
		name += " " + string(arguments)
	}
	return Entry{Namespace: namespace, Name: name}.item(bindingKind)
}

func (p *planner) planBindings(ctx context.Context, x Exchange) error {
	exchanges := p.broker.Namespace(x.Namespace).Exchanges()
	found, err := exchanges.Bindings(ctx, x.Name)
	if unless(api.ErrNotFound, err) != nil {
		return err
	}
	exists := map[item]bool{}
	for _, b := range found {
		exists[declaredBinding{x.Name, jsonform.Binding(b)}.item(x.Namespace)] = true
	}
	for _, b := range x.Bindings {
		declared := declaredBinding{x.Name, jsonform.Binding(b)}
		text, err := json.Marshal(declared)
		if err := cmp.Or(err, p.checkTarget(x.Namespace, b.Queue, "a binding"), p.checkExchange(x.Namespace, b.Exchange)); err != nil {
			return err
		}
		it := declared.item(x.Namespace)
		if changed := p.say(it, settings{bindingSetting: string(text)}); exists[it] || !p.creates(it, len(changed) > 0) {
			continue
		}
		p.step(func(ctx context.Context) error {
			err := exchanges.Bind(ctx, x.Name, b)
			return x.blame(exchangeKind, unless(api.ErrNotFound, err)) // an end that was deleted stays so, and is warned of
		})
	}
	return nil
}

// checkExchange is [planner.checkTarget] for an exchange.
func (p *planner) checkExchange(namespace, name string) error {
	target := Entry{Namespace: namespace, Name: name}.item(exchangeKind)
	if name == "" || slices.ContainsFunc(p.Lists.Exchanges, func(x Exchange) bool { return x.item(exchangeKind) == target }) {
		return nil
	}
	return api.ErrInvalid.Withf("a binding names %s, which is not among the exchanges: list it there, or check its name", target)
}
