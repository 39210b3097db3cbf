package jsonform

import "github.com/fanlog/fanlog/api"

// WhyQuery is the shape of [api.WhyQuery].
type WhyQuery struct {
	ID    api.ID `json:"id,omitzero"`
	Topic string `json:"topic,omitempty"`
	Key
	Headers Headers `json:"headers,omitempty"`
	From    string  `json:"from,omitempty"`
}

// WhyParameters is a [WhyQuery] as an HTTP query has it.
type WhyParameters struct {
	ID    api.ID `json:"id"`
	Topic string `json:"topic" doc:"With a key, names the newest such message; alone, asks for a dry run."`
	Key
	Headers []string `json:"header" doc:"A header of the dry run's message, as key:value."`
	From    string   `json:"from"`
	Limit   int      `json:"limit" doc:"The most verdicts to give (10,000)."`
}

// Explanation is the shape of [api.Explanation].
type Explanation struct {
	Message     *Record   `json:"message,omitempty" doc:"Absent in a dry run."`
	Log         string    `json:"log,omitempty" doc:"The created topic that stores such messages."`
	Subscribers int       `json:"subscribers"`
	Queues      []Verdict `json:"queues"`
}

// Verdict is the shape of [api.Verdict]. It keeps stored facts apart from
// what is inferred.
type Verdict struct {
	Queue     string    `json:"queue"`
	Summary   string    `json:"summary"`
	Held      *Standing `json:"held,omitempty" doc:"What the queue has stored; absent if it does not hold the message."`
	Ahead     int64     `json:"ahead,omitempty" doc:"How many messages a pending one waits behind."`
	Behind    api.ID    `json:"behind,omitzero" doc:"The message that has the key of a blocked one."`
	Inference `json:"inferred" doc:"What today's filters say, which may not be what they said then."`
}

// Inference is what a queue's present filters make of a message.
type Inference struct {
	Matches bool   `json:"matches"`
	Reason  string `json:"reason"`
}
