package broker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// checkAMQPName is [Broker.checkName] with room for any name that AMQP can carry.
func checkAMQPName(what, name string) error {
	if name == "" || name == "." || name == ".." || len(name) > amqpform.MaxShort || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return api.ErrInvalid.Withf("the %s's name cannot be %.256q: give 1 to %d bytes of plain text", what, name, amqpform.MaxShort)
	}
	return nil
}

// checkExchangeTopic refuses a message to an exchange that cannot take it.
func checkExchangeTopic(s machine.Namespace, m *api.Message) error {
	name, _, _ := route.CutExchange(m.Topic)
	x, err := s.Exchange(name)
	switch {
	case m.Retain:
		return api.ErrInvalid.Withf("a message to exchange %.256q goes to queues alone, so it cannot be retained: leave out retain", name)
	case name == "" && m.Envelope != "": // AMQP's default exchange, with no routing key
		return nil
	case x.Internal:
		return api.ErrInvalid.Withf("exchange %q is internal, and takes messages only from other exchanges: publish to one of those", name)
	}
	return err
}

func (n namespace) exchange(ctx context.Context, name string) (api.Exchange, error) {
	return fromCatalog(ctx, n, func(s machine.Namespace) (api.Exchange, error) { return s.Exchange(name) })
}

func (n namespace) ensureExchange(ctx context.Context, name string, config api.ExchangeConfig) error {
	config.Type = cmp.Or(config.Type, api.ExchangeDirect)
	ref, err := n.ref()
	if err := cmp.Or(err, checkAMQPName("exchange", name), checkExchange(&config)); err != nil {
		return err
	}
	for {
		x, err := n.exchange(ctx, name)
		switch {
		case err == nil:
			return cmp.Or(mismatch("exchange", name, exchangeDifferences(&x.ExchangeConfig, &config)), n.b.awaitDefinitions(ctx))
		case !errors.Is(err, api.ErrNotFound):
			return err
		}
		if err := checkNewExchangeName(name); err != nil {
			return err
		}
		config.Type, config.Alternate = api.ExchangeType(strings.Clone(string(config.Type))), strings.Clone(config.Alternate)
		audited := n.audit(ctx, "exchange.create", name, describe(jsonform.From[jsonform.ExchangeConfig](config)))
		err = n.b.redefine(audited, &machine.CreateExchangeOp{Namespace: ref, Name: strings.Clone(name), Config: config})
		if !errors.Is(err, api.ErrExists) {
			return err
		}
	}
}

func checkNewExchangeName(name string) error {
	if strings.HasPrefix(name, "amq.") {
		return api.ErrInvalid.Withf(`exchange %q has the prefix "amq.", which is for the built-in ones: choose another name`, name)
	}
	return nil
}

// IsExchangeType reports whether there is one of that name.
func IsExchangeType(name api.ExchangeType) bool {
	return slices.Contains([]api.ExchangeType{api.ExchangeDirect, api.ExchangeFanout, api.ExchangeTopic, api.ExchangeHeaders}, name)
}

func checkExchange(c *api.ExchangeConfig) error {
	if !IsExchangeType(c.Type) {
		return api.ErrInvalid.Withf("type cannot be %.64q: use direct, fanout, topic or headers", c.Type)
	}
	if c.Alternate != "" {
		return checkAMQPName("alternate exchange", c.Alternate)
	}
	return nil
}

func exchangeDifferences(a, b *api.ExchangeConfig) (names []string) {
	for name, differs := range map[string]bool{
		"type": a.Type != b.Type, "alternate": a.Alternate != b.Alternate, "auto_delete": a.AutoDelete != b.AutoDelete,
		"internal": a.Internal != b.Internal, "transient": a.Transient != b.Transient, "delayed": a.Delayed != b.Delayed,
	} {
		if differs {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// bind adds a binding or removes one. Clients bind anew at each start, so a repeat takes no commit.
func (n namespace) bind(ctx context.Context, exchange string, b api.Binding, add bool) error {
	ref, err := n.ref()
	if err != nil {
		return err
	}
	op := &machine.BindOp{Namespace: ref, Add: add, Limit: n.b.options.Limits.Filters}
	op.Binding, err = resolveBinding(exchange, b, n.b.options.Limits)
	if err != nil {
		return err
	}
	bound, err := fromCatalog(ctx, n, func(s machine.Namespace) (bool, error) { return s.HasBinding(&op.Binding), nil })
	if err != nil {
		return err
	}
	if bound == add {
		return n.b.awaitDefinitions(ctx)
	}
	detail := fmt.Sprintf("%s %q, key %q", either(b.Queue != "", "queue", "exchange"), b.Queue+b.Exchange, b.Key)
	return n.b.redefine(n.audit(ctx, either(add, "exchange.bind", "exchange.unbind"), exchange, detail), op)
}

// maxArgumentBytes bounds the arguments of one binding.
const maxArgumentBytes = 4 << 10

func resolveBinding(exchange string, b api.Binding, limits api.Limits) (machine.Binding, error) {
	resolved := machine.Binding{Source: strings.Clone(exchange), Queue: strings.Clone(b.Queue), Exchange: strings.Clone(b.Exchange), Key: strings.Clone(b.Key)}
	if (b.Queue == "") == (b.Exchange == "") {
		return resolved, api.ErrInvalid.Withf("a binding leads to a queue or to an exchange: name one or the other")
	}
	if len(b.Key) > amqpform.MaxShort {
		return resolved, api.ErrTooLarge.Withf("the binding's key has %d bytes, past the limit of %d: shorten it", len(b.Key), amqpform.MaxShort)
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(b.Arguments)) {
		literal, err := json.Marshal(b.Arguments[name])
		if err != nil {
			return resolved, api.ErrInvalid.Withf("argument %.64q of the binding has no form in JSON: %v", name, err)
		}
		size += len(name) + len(literal)
		resolved.Arguments = append(resolved.Arguments, api.Header{Key: strings.Clone(name), Value: string(literal)})
	}
	if most := min(maxArgumentBytes, limits.HeaderBytes); size > most {
		return resolved, api.ErrTooLarge.Withf("the binding's arguments have %d bytes, past the limit of %d: give fewer", size, most)
	}
	return resolved, nil
}

func describeBinding(b machine.Binding) api.Binding {
	described := api.Binding{Queue: b.Queue, Exchange: b.Exchange, Key: b.Key}
	for _, h := range b.Arguments {
		if described.Arguments == nil {
			described.Arguments = api.Arguments{}
		}
		var value any
		decoder := json.NewDecoder(bytes.NewBufferString(h.Value))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it is what Marshal wrote
		described.Arguments[h.Key] = value
	}
	return described
}
