package jsonform

import "github.com/fanlog/fanlog/api"

// ExchangeConfig is the shape of [api.ExchangeConfig].
type ExchangeConfig struct {
	Type       api.ExchangeType `json:"type,omitempty" enum:"direct,fanout,topic,headers"`
	Alternate  string           `json:"alternate,omitempty" doc:"The exchange that gets what no binding matches."`
	AutoDelete bool             `json:"auto_delete,omitempty" doc:"Deletes it when its last binding is removed."`
	Internal   bool             `json:"internal,omitempty" doc:"It takes messages from other exchanges only."`
	Transient  bool             `json:"transient,omitempty" doc:"AMQP clients declare it as not durable."`
	Delayed    bool             `json:"delayed,omitempty" doc:"AMQP clients declare it as x-delayed-message."`
}

// Exchange is the shape of [api.Exchange].
type Exchange struct {
	Name string `json:"name"`
	ExchangeConfig
	Bindings int `json:"bindings"`
}

// ExchangeList is a page of exchanges.
type ExchangeList struct {
	Exchanges []Exchange `json:"exchanges"`
	Cursor
}

// DeleteExchangeOptions is the shape of [api.DeleteExchangeOptions].
type DeleteExchangeOptions struct {
	IfUnused bool `json:"if_unused,omitempty" doc:"Refuses while the exchange has bindings."`
}

// Binding is the shape of [api.Binding].
type Binding struct {
	Queue     string        `json:"queue,omitempty" doc:"The queue that it leads to."`
	Exchange  string        `json:"exchange,omitempty" doc:"The exchange that it leads to, in place of a queue."`
	Key       string        `json:"key,omitempty" doc:"The routing key, or its pattern."`
	Arguments api.Arguments `json:"arguments,omitempty" doc:"What a headers exchange matches."`
}

// BindingList is those of one exchange.
type BindingList struct {
	Bindings []Binding `json:"bindings"`
}
