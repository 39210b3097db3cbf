package selector

import (
	"strconv"
	"unsafe"

	"github.com/fanlog/fanlog/api"
)

// Message is what a condition can read of one.
type Message struct {
	Topic, From            string
	ReplyTo, CorrelationID string
	Key, Value             []byte
	Headers                api.Headers
	Priority               int

	// Work counts the steps that conditions have taken over it. A step is about one short comparison.
	Work int
}

// BytesInStep is how much text is read in one step of [Message.Work].
const BytesInStep = 8

// Of returns what a condition can read of a message that is being published.
func Of(m *api.Message) Message {
	return Message{
		Topic: m.Topic, From: m.From, ReplyTo: m.ReplyTo, CorrelationID: m.CorrelationID,
		Key: m.Key, Value: m.Value, Headers: m.Headers, Priority: m.Priority,
	}
}

// OfRecord is like [Of], for one that is being handed out.
func OfRecord(r *api.Record, priority uint8) Message {
	return Message{
		Topic: r.Topic, From: r.From, ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
		Key: r.Key, Value: r.Value, Headers: r.Headers, Priority: int(priority),
	}
}

// Effort is how many small messages take as long to read from a log as this one has taken to
// read and to test. A search bounds its steps by it.
func (m *Message) Effort() int { return 1 + (len(m.Key)+len(m.Value))/1024 + m.Work/32 }

// source is where an operand gets its text.
type source uint8

const (
	textLiteral source = iota
	numberLiteral
	boolLiteral
	fromHeader
	fromTopic
	fromKey
	fromPriority
	fromSender
	fromReplyTo
	fromCorrelationID
	fromValue
)

var ownFields = map[string]source{
	"$topic": fromTopic, "$key": fromKey, "$priority": fromPriority, "$from": fromSender,
	"$reply_to": fromReplyTo, "$correlation_id": fromCorrelationID, "$value": fromValue,
}

// operand is one side of a test.
type operand struct {
	source   source
	text     string   // of a literal, or the name of a header
	number   decimal  // of a numberLiteral
	path     []string // into the value, as JSON
	spelling string
}

func (o *operand) isLiteral() bool { return o.source <= boolLiteral }

// read returns the operand's text, unless it is NULL.
func (o *operand) read(m *Message) (text string, present bool) {
	switch o.source {
	case fromHeader:
		text, present = m.header(o.text)
	case fromTopic:
		text, present = m.Topic, true
	case fromKey:
		text, present = view(m.Key), m.Key != nil
	case fromPriority:
		text, present = strconv.Itoa(m.Priority), true
	case fromSender:
		text, present = m.From, m.From != ""
	case fromReplyTo:
		text, present = m.ReplyTo, m.ReplyTo != ""
	case fromCorrelationID:
		text, present = m.CorrelationID, m.CorrelationID != ""
	case fromValue:
		text, present = m.value(o.path)
	default:
		text, present = o.text, true
	}
	m.Work += len(text) / BytesInStep
	return text, present
}

// header returns the first of that name.
func (m *Message) header(name string) (value string, present bool) {
	m.Work += len(m.Headers) / 4
	for i := range m.Headers {
		if m.Headers[i].Key == name {
			return m.Headers[i].Value, true
		}
	}
	return "", false
}

func (m *Message) value(path []string) (text string, present bool) {
	if len(path) == 0 {
		return view(m.Value), m.Value != nil
	}
	m.Work += jsonSteps + len(m.Value)
	return lookUp(m.Value, path)
}

// view is sound because no test keeps the text that it reads.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
