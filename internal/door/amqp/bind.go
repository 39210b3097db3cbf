package amqp

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// bindRequest is any of the four methods that bind or unbind a queue or an exchange.
type bindRequest struct {
	id                       methodID
	destination, source, key string
	noWait                   bool
	arguments                amqpform.Table
}

func (m *bindRequest) read(r *reader) {
	_, m.destination, m.source, m.key = r.Short(), r.name(), r.name(), r.ShortString()
	if m.id != queueUnbind {
		r.bits(&m.noWait)
	}
	m.arguments = r.Table()
}

func (m *bindRequest) run(ch *channel) error {
	binding, err := m.binding(ch)
	if err != nil {
		return err
	}
	exchanges, err := ch.exchanges(m.source, m.destination, m.key)
	if err != nil {
		return err
	}
	if m.id == queueBind || m.id == exchangeBind {
		err = m.bind(ch, exchanges, binding)
	} else {
		err = m.unbind(ch, exchanges, binding)
	}
	if err != nil {
		return err
	}
	if m.id == exchangeUnbind {
		ch.answer(exchangeUnbindOK, m.noWait)
	} else {
		ch.answer(m.id.ok(), m.noWait)
	}
	return nil
}

func (m *bindRequest) binding(ch *channel) (b api.Binding, err error) {
	b = api.Binding{Key: m.key, Arguments: m.arguments.Arguments()}
	if m.id == queueBind || m.id == queueUnbind {
		b.Queue, err = ch.queueName(m.destination)
		if m.destination == "" && m.key == "" {
			b.Key = b.Queue
		}
	} else {
		b.Exchange = m.destination
	}
	if err == nil && (m.source == "" || b.Queue+b.Exchange == "") {
		err = errDefaultExchange
	}
	return b, err
}

func (m *bindRequest) bind(ch *channel, exchanges api.Exchanges, b api.Binding) error {
	source, err := exchanges.Get(ch.ctx, m.source)
	if err != nil {
		return ch.exchangeNamed(m.source).missing(err)
	}
	if b.Queue != "" {
		_, err = ch.useQueue(b.Queue)
	} else {
		_, err = exchanges.Get(ch.ctx, b.Exchange)
		err = ch.exchangeNamed(b.Exchange).missing(err)
	}
	if err == nil && source.Type == api.ExchangeHeaders {
		err = checkMatch(m.arguments)
	}
	if err != nil {
		return err
	}
	return exchanges.Bind(ch.ctx, m.source, b)
}

func checkMatch(arguments amqpform.Table) error {
	switch match, given := arguments.Get("x-match"); {
	case !given:
	case match.Type != amqpform.TypeText:
		return preconditionFailed.with("Invalid x-match field type %s (value %s); expected longstr", match.TypeName(), match.Literal())
	case !slices.Contains([]string{"all", "any", "all-with-x", "any-with-x"}, match.Data):
		return preconditionFailed.with("Invalid x-match field value <<%q>>; expected all, any, all-with-x, or any-with-x", match.Data)
	}
	return nil
}

// unbind succeeds if the binding is not there, even for want of an end.
func (m *bindRequest) unbind(ch *channel, exchanges api.Exchanges, b api.Binding) error {
	if b.Queue != "" {
		if _, err := ch.findQueue(b.Queue); err != nil && !errors.Is(err, api.ErrNotFound) {
			_, locked := errors.AsType[*exception](err)
			bindings, _ := exchanges.Bindings(ch.ctx, m.source)
			if locked && !slices.ContainsFunc(bindings, func(o api.Binding) bool { return o.Queue == b.Queue && o.Key == b.Key }) {
				return nil
			}
			return err
		}
	}
	return exchanges.Unbind(ch.ctx, m.source, b)
}
