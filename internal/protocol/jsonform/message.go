package jsonform

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
)

// Message is the shape of [api.Message].
type Message struct {
	Topic string `json:"topic,omitempty"`
	Queue string `json:"queue,omitempty" doc:"Sends the message to this queue alone."`
	Key
	Value
	Headers Headers `json:"headers,omitempty"`
	From    string  `json:"from,omitempty" doc:"The publisher's own label."`
	ReplyFields
	Timestamp     time.Time `json:"timestamp,omitzero"`
	Partition     *int      `json:"partition,omitempty"`
	DeliverAt     time.Time `json:"deliver_at,omitzero"`
	DeliverAfter  Duration  `json:"deliver_after,omitempty"`
	TTL           Duration  `json:"ttl,omitempty"`
	Priority      int       `json:"priority,omitempty" doc:"From 0 to 9; the highest goes first."`
	DedupID       string    `json:"dedup_id,omitempty"`
	RequireStored bool      `json:"require_stored,omitempty" doc:"Refuses the publish if no queue or log would keep it."`
	Retain        bool      `json:"retain,omitempty" doc:"Keeps it for new MQTT subscribers; an empty value removes what is kept."`
}

// API returns the message. It refuses a key or a value that is given twice.
func (m Message) API() (api.Message, error) {
	return api.Message{
		Topic: m.Topic, Queue: m.Queue, Key: m.KeyBytes(), Value: m.ValueBytes(),
		Headers: api.Headers(m.Headers), From: m.From, Timestamp: m.Timestamp, Partition: m.Partition,
		DeliverAt: m.DeliverAt, DeliverAfter: time.Duration(m.DeliverAfter), TTL: time.Duration(m.TTL),
		Priority: m.Priority, DedupID: m.DedupID, RequireStored: m.RequireStored, Retain: m.Retain,
		ReplyTo: m.ReplyTo, CorrelationID: m.correlationID(),
	}, cmp.Or(m.Check(), m.Value.check(), m.ReplyFields.check())
}

// Batch holds messages to publish together.
type Batch struct {
	Messages []Message `json:"messages" missing:"send {\"messages\": [...]}"`
	// Envelopes are for the door to check and attach.
	Envelopes [][]byte `json:"envelopes,omitempty" doc:"For an import: each message's envelope, as its extras had it, or null."`
}

// API returns the messages.
func (b Batch) API() ([]api.Message, error) { return messagesToAPI("messages", b.Messages) }

func messagesToAPI(field string, list []Message) ([]api.Message, error) {
	messages := make([]api.Message, len(list))
	for i := range list {
		var err error
		messages[i], err = list[i].API()
		if err != nil {
			return nil, at(fmt.Sprintf("%s[%d]", field, i), err)
		}
	}
	return messages, nil
}

// PublishQuery is a [Message] as an HTTP query has it, without its topic and value.
type PublishQuery struct {
	Queue string `json:"queue" doc:"Sends the message to this queue alone."`
	Key
	Headers []string `json:"header" doc:"A header, as key:value."`
	From    string   `json:"from"`
	ReplyFields
	Timestamp     time.Time `json:"timestamp"`
	Partition     *int      `json:"partition"`
	DeliverAt     time.Time `json:"deliver_at"`
	DeliverAfter  Duration  `json:"deliver_after"`
	TTL           Duration  `json:"ttl"`
	Priority      int       `json:"priority"`
	DedupID       string    `json:"dedup_id"`
	RequireStored bool      `json:"require_stored"`
	Retain        bool      `json:"retain"`
}

// ValueQuery is that of a publish whose body is one value.
type ValueQuery struct {
	PublishQuery
	Null bool `json:"null" doc:"Publishes a null value, which is a tombstone. The body must be empty."`
}

// LinesQuery is what the messages of a publish of lines have in common.
type LinesQuery struct {
	PublishQuery
	DedupFrom int  `json:"dedup_from" doc:"The number that the first message adds to dedup_id, after a dash (1)."`
	Results   bool `json:"results" doc:"Lists each message's result too."`
}

// PublishResult is the shape of [api.PublishResult].
type PublishResult struct {
	ID          api.ID `json:"id,omitzero"`
	Stored      bool   `json:"stored"`
	Queues      int    `json:"queues"`
	Subscribers int    `json:"subscribers"`
	Duplicate   bool   `json:"duplicate,omitempty"`
	Place
}

// FromPublishResult returns the shape of r.
func FromPublishResult(r api.PublishResult) PublishResult {
	return PublishResult{r.ID, r.Stored, r.Queues, r.Subscribers, r.Duplicate, fromPlace(r.Partition, r.Offset)}
}

// API returns the result.
func (r PublishResult) API() api.PublishResult {
	partition, offset := r.position()
	return api.PublishResult{
		ID: r.ID, Stored: r.Stored, Duplicate: r.Duplicate, Queues: r.Queues, Subscribers: r.Subscribers,
		Partition: partition, Offset: offset,
	}
}

// Unwanted reports that no queue, subscriber or created topic took the message.
func (r PublishResult) Unwanted() bool { return unwanted(r.API()) }

func unwanted(r api.PublishResult) bool {
	return !r.Duplicate && r.Queues == 0 && r.Subscribers == 0 && r.Partition < 0
}

// LinesResult sums up a publish of lines.
type LinesResult struct {
	Count      int             `json:"count" doc:"The lines that are not blank."`
	Duplicates int             `json:"duplicates"`
	Unwanted   int             `json:"unwanted" doc:"Those that no queue, subscriber or created topic took."`
	Results    []PublishResult `json:"results,omitempty"`
}

// FromLinesResults counts results, and lists them too if asked to.
func FromLinesResults(results []api.PublishResult, list bool) LinesResult {
	sum := LinesResult{Count: len(results)}
	for _, r := range results {
		if r.Duplicate {
			sum.Duplicates++
		} else if unwanted(r) {
			sum.Unwanted++
		}
	}
	if list {
		sum.Results = each(results, FromPublishResult)
	}
	return sum
}

// PublishResults answers a [Batch], message by message.
type PublishResults struct {
	Results []PublishResult `json:"results"`
}

// FromPublishResults returns the shape of results.
func FromPublishResults(results []api.PublishResult) PublishResults {
	return PublishResults{each(results, FromPublishResult)}
}

// Record is the shape of [api.Record].
type Record struct {
	ID    api.ID `json:"id,omitzero"`
	Topic string `json:"topic"`
	Key
	Value
	ValueSize int     `json:"value_size,omitempty" doc:"The size of the whole value, if value_bytes has cut it."`
	Headers   Headers `json:"headers,omitempty"`
	From      string  `json:"from,omitempty"`
	User      string  `json:"user,omitempty"`
	ReplyFields
	Timestamp time.Time `json:"timestamp"`
	Place
}

// FromRecord returns the shape of r.
func FromRecord(r api.Record) Record {
	return Record{
		ID: r.ID, Topic: r.Topic, Key: FromKey(r.Key), Value: FromValue(r.Value), Headers: Headers(r.Headers),
		From: r.From, User: r.User, Timestamp: WritableTime(r.Timestamp), Place: fromPlace(r.Partition, r.Offset),
		ReplyFields: FromReplyFields(r.ReplyTo, r.CorrelationID),
	}
}

// API returns the record.
func (r Record) API() api.Record {
	partition, offset := r.position()
	return api.Record{
		ID: r.ID, Topic: r.Topic, Key: r.KeyBytes(), Value: r.ValueBytes(), Headers: api.Headers(r.Headers),
		From: r.From, User: r.User, Timestamp: r.Timestamp, Partition: partition, Offset: offset,
		ReplyTo: r.ReplyTo, CorrelationID: r.correlationID(),
	}
}

// SubscribeConfig is the shape of [api.SubscribeConfig].
type SubscribeConfig struct {
	Filters      []string    `json:"filters,omitempty"`
	Syntax       api.Syntax  `json:"syntax,omitempty"`
	MatchHeaders HeaderMatch `json:"match_headers,omitempty"`
	ExcludeFrom  string      `json:"exclude_from,omitempty"`
	Where        string      `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
	BufferBytes  Size        `json:"buffer_bytes,omitempty"`
}

// Selection says which messages a subscriber or a reader wants.
type Selection struct {
	Filters []string   `json:"filter" doc:"A topic pattern. Write # as %23."`
	Syntax  api.Syntax `json:"syntax" enum:"auto,smf,mqtt,prefix,exact"`
	Headers []string   `json:"header" doc:"A condition, as key:value."`
	Where   string     `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
}

// SubscribeQuery is a [SubscribeConfig] as an HTTP query has it.
type SubscribeQuery struct {
	Selection
	Preview
	ExcludeFrom string `json:"exclude_from" doc:"Leaves out the messages that have this from."`
}

// Dropped tells a subscriber that it was too slow for some messages.
type Dropped struct {
	Dropped int64 `json:"dropped" doc:"The messages dropped since the last such event."`
	Total   int64 `json:"total" doc:"The messages dropped since the subscription began."`
}
