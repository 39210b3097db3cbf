package api

import (
	"context"
	"encoding/json"
	"math"
)

// Exchanges are a namespace's exchanges and bindings, as RabbitMQ has them. A message that is
// published to an exchange goes to the queues that its bindings choose, and nowhere else. AMQP clients
// name the exchange; all others publish to the topic "$exchange/NAME/KEY", with "/" for each "." of the key.
//
// It may gain methods: implement it only by embedding it.
type Exchanges interface {
	// Ensure makes an exchange unless it exists. One with other settings is an [ErrConfigMismatch].
	Ensure(ctx context.Context, name string, config ExchangeConfig) error
	Get(ctx context.Context, name string) (Exchange, error)
	// List returns a page of them, sorted by name, with the built-in ones.
	List(ctx context.Context, page Page) ([]Exchange, error)
	// Delete removes an exchange, with the bindings from it and to it.
	Delete(ctx context.Context, name string, options DeleteExchangeOptions) error

	// Bind adds a binding to an exchange, and Unbind removes one. A repeat changes nothing.
	Bind(ctx context.Context, exchange string, binding Binding) error
	Unbind(ctx context.Context, exchange string, binding Binding) error
	// Bindings lists those of an exchange, sorted by where they lead.
	Bindings(ctx context.Context, exchange string) ([]Binding, error)
}

// Exchange describes one.
type Exchange struct {
	Name string
	ExchangeConfig
	// Bindings counts those from it.
	Bindings int
}

// ExchangeConfig holds an exchange's settings, which never change.
type ExchangeConfig struct {
	// Type is [ExchangeDirect] unless it is set.
	Type ExchangeType
	// Alternate names the exchange that gets what no binding matches.
	Alternate string
	// AutoDelete deletes the exchange when its last binding is removed.
	AutoDelete bool
	// Internal takes messages from other exchanges only.
	Internal bool
	// Transient and Delayed are what an AMQP client must declare: that it is not durable, and that its
	// type is x-delayed-message. Every exchange is kept on disk, and any takes delayed messages.
	Transient, Delayed bool
}

// ExchangeType says what a binding is compared with.
type ExchangeType string

// The types of exchange.
const (
	// ExchangeDirect matches a routing key that equals the binding's.
	ExchangeDirect ExchangeType = "direct"
	// ExchangeFanout matches every message.
	ExchangeFanout ExchangeType = "fanout"
	// ExchangeTopic matches the words between dots, where "*" is any one and "#" any number.
	ExchangeTopic ExchangeType = "topic"
	// ExchangeHeaders matches the headers with the binding's arguments: all, or with "x-match": "any" one.
	ExchangeHeaders ExchangeType = "headers"
)

const (
	// TopicExchange is the built-in exchange whose routing keys are the topics that every door shares.
	TopicExchange = "amq.topic"
	// DefaultExchange is how a [DeadLetter] names the one whose routing keys are the names of queues.
	DefaultExchange = "amq.default"
)

// Binding leads from an exchange to a Queue, or else to another Exchange.
type Binding struct {
	Queue, Exchange string
	Key             string
	Arguments       Arguments
}

// Arguments have whatever values JSON can hold. In a headers exchange, nil matches any value.
type Arguments map[string]any

// UnmarshalJSON reads as package json does, but keeps as an int64 an integer that a float64 would round.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	const exact = 1 << 53
	var texts map[string]json.RawMessage
	if err := json.Unmarshal(data, &texts); err != nil {
		return err
	}
	if err := json.Unmarshal(data, (*map[string]any)(a)); err != nil {
		return err
	}
	for name, text := range texts {
		var integer int64
		if json.Unmarshal(text, &integer) == nil && math.Abs(float64(integer)) >= exact {
			(*a)[name] = integer
		}
	}
	return nil
}

// DeleteExchangeOptions says how to delete an exchange.
type DeleteExchangeOptions struct {
	// IfUnused refuses, with [ErrNotEmpty], while the exchange has bindings.
	IfUnused bool
}
