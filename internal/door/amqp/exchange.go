package amqp

import (
	"cmp"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// delayedType is that of the plug-in which RabbitMQ needs for x-delay.
const delayedType = "x-delayed-message"

var lineEnds = strings.NewReplacer("\n", "", "\r", "")

// name reads that of a queue or an exchange, from which RabbitMQ strips line ends.
func (r *reader) name() string { return lineEnds.Replace(r.ShortString()) }

type exchangeDeclaration struct {
	name, kind                                     string
	passive, durable, autoDelete, internal, noWait bool
	arguments                                      amqpform.Table
}

func (m *exchangeDeclaration) read(r *reader) {
	_, m.name, m.kind = r.Short(), r.name(), r.ShortString()
	r.bits(&m.passive, &m.durable, &m.autoDelete, &m.internal, &m.noWait)
	m.arguments = r.Table()
}

func (m *exchangeDeclaration) run(ch *channel) error {
	if err := m.declare(ch); err != nil {
		return err
	}
	ch.answer(exchangeDeclare.ok(), m.noWait)
	return nil
}

// answer sends a reply that has no fields, unless the client does not wait for it.
func (ch *channel) answer(id methodID, noWait bool) {
	if !noWait {
		ch.send(ch.reply(id))
	}
}

func (m *exchangeDeclaration) declare(ch *channel) error {
	x := ch.exchangeNamed(m.name)
	alternate, _ := m.arguments.Get(argumentAlternate)
	name, _ := alternate.Plain()
	exchanges, err := ch.exchanges(m.name, name)
	if err != nil {
		return err
	}
	if !m.passive && m.kind != delayedType && !broker.IsExchangeType(api.ExchangeType(m.kind)) {
		return commandInvalid.with("unknown exchange type '%s'", m.kind)
	}
	if m.name == "" {
		return errDefaultExchange
	}
	for {
		found, err := exchanges.Get(ch.ctx, m.name)
		if err == nil {
			err = ch.guard.AwaitDefinitions(ch.ctx)
		}
		switch {
		case m.passive, err != nil && !errors.Is(err, api.ErrNotFound):
			return x.missing(err)
		case err == nil:
			// A client that may only use the exchange can still check that it is as it expects.
			return m.compare(x, &found.ExchangeConfig)
		}
		config, err := m.config(x)
		if err := cmp.Or(x.checkPrefix(), err); err != nil {
			return err
		}
		if err := exchanges.Ensure(ch.ctx, m.name, config); !errors.Is(err, api.ErrConfigMismatch) {
			return err
		}
	}
}

const argumentAlternate, argumentDelayedType = "alternate-exchange", "x-delayed-type"

func (m *exchangeDeclaration) config(x resource) (api.ExchangeConfig, error) {
	c := api.ExchangeConfig{Type: api.ExchangeType(m.kind), AutoDelete: m.autoDelete, Internal: m.internal, Transient: !m.durable, Delayed: m.kind == delayedType}
	if alternate, given := m.arguments.Get(argumentAlternate); given {
		if alternate.Type != amqpform.TypeText {
			return c, invalidType(x, argumentAlternate, alternate)
		}
		c.Alternate = alternate.Data
	}
	if c.Delayed {
		routing, _ := m.arguments.Get(argumentDelayedType)
		c.Type = api.ExchangeType(routing.Data)
		if !broker.IsExchangeType(c.Type) {
			return c, preconditionFailed.with("Invalid argument, 'x-delayed-type' must be an existing exchange type")
		}
	}
	return c, nil
}

func (m *exchangeDeclaration) compare(x resource, current *api.ExchangeConfig) error {
	kind, arguments := string(current.Type), amqpform.Table("")
	if current.Alternate != "" {
		arguments = arguments.With(argumentAlternate, amqpform.Text(current.Alternate))
	}
	received := m.arguments
	if alternate, _ := received.Get(argumentAlternate); alternate == amqpform.Text("") {
		received = received.Without(argumentAlternate)
	}
	var routing error
	if current.Delayed {
		kind, arguments = delayedType, arguments.With(argumentDelayedType, amqpform.Text(kind))
		routing = compareArgument(x, argumentDelayedType, received, arguments)
	}
	return cmp.Or(inequivalent(x, "type", m.kind, kind), inequivalent(x, "durable", m.durable, !current.Transient),
		inequivalent(x, "auto_delete", m.autoDelete, current.AutoDelete), inequivalent(x, "internal", m.internal, current.Internal),
		compareArgument(x, argumentAlternate, received, arguments), routing)
}

type exchangeDeletion struct {
	name             string
	ifUnused, noWait bool
}

func (m *exchangeDeletion) read(r *reader) {
	_, m.name = r.Short(), r.name()
	r.bits(&m.ifUnused, &m.noWait)
}

func (m *exchangeDeletion) run(ch *channel) error {
	x := ch.exchangeNamed(m.name)
	switch {
	case m.name == "":
		return errDefaultExchange
	case strings.HasPrefix(m.name, reservedPrefix):
		return accessRefused.with("deletion of system %v not allowed", x)
	}
	exchanges, err := ch.exchanges(m.name)
	if err == nil {
		err = exchanges.Delete(ch.ctx, m.name, api.DeleteExchangeOptions{IfUnused: m.ifUnused})
	}
	if errors.Is(err, api.ErrNotFound) {
		err = ch.guard.AwaitDefinitions(ch.ctx)
	}
	switch {
	case errors.Is(err, api.ErrNotEmpty):
		return preconditionFailed.with("%v in use", x)
	case err != nil:
		return err
	}
	ch.answer(exchangeDelete.ok(), m.noWait)
	return nil
}
