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

// planExchanges follows the queues. A start deletes no exchange, but a binding that is no longer listed.
func (p *planner) planExchanges(ctx context.Context) error {
	for _, plan := range []func(context.Context, Exchange) error{p.planExchange, p.planBindings} {
		for _, x := range p.Lists.Exchanges {
			if err := plan(ctx, x); err != nil {
				return x.blame(exchangeKind, err)
			}
		}
	}
	if err := p.planRemovedBindings(ctx); err != nil {
		return err
	}
	for _, it := range p.removed(exchangeKind) {
		if !p.isApply() {
			p.warn("%s is no longer in the configuration, and is kept: delete it if it is not needed", it)
		} else if err := p.pruneExchange(ctx, it); err != nil {
			return it.blame(err)
		}
	}
	return nil
}

func (p *planner) planRemovedBindings(ctx context.Context) error {
	for _, it := range p.removed(bindingKind) {
		saved, err := decodeBinding(cmp.Or(p.held.Items[it].Binding, p.last[it][bindingSetting]))
		if err != nil {
			continue // a crash has left it in doubt, before it was made
		}
		_, namespace, _ := it.parts()
		space := p.broker.Space(namespace)
		exists, err := p.bindingsOf(ctx, Entry{Namespace: namespace, Name: saved.Source})
		if err != nil {
			return it.blame(err)
		}
		if !p.prunesIf(it, exists[it]) {
			continue
		}
		if err := space.CheckBinding(ctx, saved.Source, api.Binding(saved.Binding)); err != nil {
			return it.blame(err)
		}
		p.deletes(it)
		p.step(func(ctx context.Context) error {
			return it.blame(space.Exchanges().Unbind(ctx, saved.Source, api.Binding(saved.Binding)))
		})
	}
	return nil
}

// pruneExchange keeps one that has the bindings of others.
func (p *planner) pruneExchange(ctx context.Context, it item) error {
	_, namespace, name := it.parts()
	space := p.broker.Space(namespace)
	_, err := space.Exchanges().Get(ctx, name)
	if prune, err := p.prunes(it, err); !prune {
		return err
	}
	bindings, err := p.bindingsOf(ctx, Entry{Namespace: namespace, Name: name})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(bindings)), func(b item) bool { return !p.deleted[b] }) {
		p.warn("%s is no longer listed, and is kept because it has bindings that these definitions did not make", it)
		return nil
	}
	p.deletes(it)
	p.step(func(ctx context.Context) error {
		err := space.Exchanges().Delete(ctx, name, api.DeleteExchangeOptions{IfUnused: true})
		if errors.Is(err, api.ErrNotEmpty) {
			p.keeps(it, "it still has bindings")
			return nil
		}
		return it.blame(unless(api.ErrNotFound, err))
	})
	return space.CheckExchange(name, api.ExchangeConfig{})
}

// bindingsOf returns those that an exchange has before the plan.
func (p *planner) bindingsOf(ctx context.Context, exchange Entry) (map[item]bool, error) {
	if exists, known := p.bindings[exchange.item(exchangeKind)]; known {
		return exists, nil
	}
	found, err := p.broker.Namespace(exchange.Namespace).Exchanges().Bindings(ctx, exchange.Name)
	exists := map[item]bool{}
	for _, b := range found {
		exists[declaredBinding{exchange.Name, jsonform.Binding(b)}.item(exchange.Namespace)] = true
	}
	p.bindings[exchange.item(exchangeKind)] = exists
	return exists, unless(api.ErrNotFound, err)
}

func exchangeSettings(c api.ExchangeConfig) settings { return settingsOf(jsonform.ExchangeConfig(c)) }

func (p *planner) planExchange(ctx context.Context, x Exchange) error {
	it, exchanges, given := x.item(exchangeKind), p.broker.Namespace(x.Namespace).Exchanges(), exchangeSettings(x.Config)
	changed := p.say(it, given)
	found, err := exchanges.Get(ctx, x.Name)
	switch has := exchangeSettings(found.ExchangeConfig); {
	case errors.Is(err, api.ErrNotFound):
		if p.creates(it, len(changed) > 0) {
			p.exchangeTypes[it] = cmp.Or(x.Config.Type, api.ExchangeDirect)
			p.step(func(ctx context.Context) error { return x.blame(exchangeKind, exchanges.Ensure(ctx, x.Name, x.Config)) })
			return p.broker.Space(x.Namespace).CheckExchange(x.Name, x.Config)
		}
	case err != nil:
		return err
	default:
		for _, name := range has.differences(has.with(given, given.names())) {
			if p.isApply() {
				return api.ErrConfigMismatch.Withf("%s is %s, and cannot change to %s: delete the exchange to have it made anew", name, has.show(name), given.show(name))
			}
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

func decodeBinding(text string) (d declaredBinding, err error) {
	err = jsonform.Decode([]byte(text), &d)
	return d, err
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
	exists, err := p.bindingsOf(ctx, x.Entry)
	if err != nil {
		return err
	}
	for _, b := range x.Bindings {
		declared := declaredBinding{x.Name, jsonform.Binding(b)}
		text, err := json.Marshal(declared)
		if err := cmp.Or(err, p.checkTarget(ctx, queueKind, x.Namespace, b.Queue, "a binding"), p.checkTarget(ctx, exchangeKind, x.Namespace, b.Exchange, "a binding")); err != nil {
			return err
		}
		it := declared.item(x.Namespace)
		if p.said[it] != nil { // it is listed twice
			continue
		}
		if changed := p.say(it, settings{bindingSetting: string(text)}); exists[it] || !p.creates(it, len(changed) > 0) {
			continue
		}
		if err := cmp.Or(p.broker.Space(x.Namespace).CheckBinding(ctx, x.Name, b), p.checkBinding(ctx, x.Entry, b)); err != nil {
			return err
		}
		p.step(func(ctx context.Context) error {
			err := exchanges.Bind(ctx, x.Name, b)
			return x.blame(exchangeKind, unless(api.ErrNotFound, err)) // an end that was deleted stays so, and is warned of
		})
	}
	return nil
}
