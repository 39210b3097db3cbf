package api

import "time"

// Message is a message to publish. It needs a Topic, or else a Queue.
type Message struct {
	// Topic is a name with levels, such as "orders/eu/created".
	Topic string
	// Queue sends the message to that queue alone, whatever its filters. The
	// topic may then be left out, and reads "direct:<queue>".
	Queue string
	// Key chooses the partition of a created topic, and the line to wait in
	// where a queue keeps order by key. A nil key differs from an empty one.
	Key     []byte
	Value   []byte
	Headers Headers
	// From is the publisher's own label, which a subscriber can leave out.
	From string
	// ReplyTo is the topic to publish an answer to. CorrelationID, which may
	// hold any bytes, tells the asker which request an answer belongs to.
	ReplyTo, CorrelationID string
	// Timestamp is the publisher's own time; if zero, the broker's is used.
	// Retention always goes by the broker's.
	Timestamp time.Time
	// Partition overrides the choice of partition in a created topic.
	Partition *int

	// DeliverAt or DeliverAfter keeps the message scheduled in queues until
	// then. Subscriptions and log readers get it at once.
	DeliverAt    time.Time
	DeliverAfter time.Duration
	// TTL is how long, once due, the message may wait in a queue.
	TTL time.Duration
	// Priority runs from 0 to [MaxPriority]. Queues offer the highest first.
	Priority int
	// DedupID makes a repeat of a stored message, within the broker's dedup
	// window, a duplicate, which is answered with the first message's id and
	// goes nowhere. An id belongs to its Queue, or else to its Topic.
	DedupID string
	// RequireStored refuses the publish, with [ErrNotStored], if no queue or
	// log would keep the message.
	RequireStored bool
	// Retain also keeps the message, until its TTL runs out, as the topic's
	// retained one, which each new MQTT subscriber gets first. With an empty
	// value it removes the topic's retained message.
	Retain bool
	// Envelope is set by the MQTT, AMQP and Kafka doors.
	Envelope Envelope
}

// Envelope is what matters of a message to its own protocol alone: MQTT's QoS, RETAIN
// flag and properties, AMQP's properties, or which of Kafka's headers are null. It is
// opaque, and crosses no other door except as one of a message's [Extras].
type Envelope string

// MaxPriority is the highest priority of a message.
const MaxPriority = 9

// Record is a message as the broker hands it out.
type Record struct {
	// ID is zero if the message was not stored.
	ID      ID
	Topic   string
	Key     []byte
	Value   []byte
	Headers Headers
	From    string
	// ReplyTo and CorrelationID are as in [Message].
	ReplyTo, CorrelationID string
	// User is the login of the publisher, if it had one.
	User      string
	Timestamp time.Time
	// Partition and Offset are the record's place in the log of a created
	// topic. Both are -1 for other topics.
	Partition int
	Offset    int64
	Envelope  Envelope
}

// Reply returns the answer to a request, for the caller to publish.
func (r Record) Reply(value []byte) Message {
	return Message{Topic: r.ReplyTo, CorrelationID: r.CorrelationID, Value: value}
}

// PublishResult tells what became of one published message.
type PublishResult struct {
	// ID is zero unless a queue or a log keeps the message.
	ID ID
	// Stored reports whether a queue or a log keeps the message, or it is retained.
	Stored bool
	// Duplicate reports that the DedupID was seen before. ID, Stored,
	// Partition and Offset are then those of the first message.
	Duplicate bool
	// Queues and Subscribers count those that took the message.
	Queues      int
	Subscribers int
	// Partition and Offset are as in [Record].
	Partition int
	Offset    int64
}

// Header is a named piece of text or bytes that travels with a message.
type Header struct {
	Key   string
	Value string
}

// Headers keep their order, and may repeat a key.
type Headers []Header

// Get returns the value of the first header with that key, or "".
func (h Headers) Get(key string) string {
	for _, header := range h {
		if header.Key == key {
			return header.Value
		}
	}
	return ""
}
