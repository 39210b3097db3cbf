package wire

import (
	"context"
	"encoding/binary"
	"time"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

// A message is: uint flags, bytes value, and the fields of its flags. Without
// its flag the topic is that of the message before, and any other field is unset.
const (
	messageTopic         = 1 << iota // bytes
	messageKey                       // bytes
	messageHeaders                   // headers
	messageFrom                      // bytes
	messageQueue                     // bytes
	messageDedupID                   // bytes
	messagePartition                 // int
	messagePriority                  // int
	messageTTL                       // int nanoseconds
	messageDeliverAfter              // int nanoseconds
	messageDeliverAt                 // time
	messageTimestamp                 // time
	messageRequireStored             // no field
	messageNullValue                 // no field; the value is null rather than empty
	messageRetain                    // no field
	messageReplyTo                   // bytes
	messageCorrelationID             // bytes
	messageUnknown
)

// Messages writes a packed batch of messages.
func (w *Writer) Messages(messages []api.Message) {
	b, start, topic := w.Buf, len(w.Buf), ""
	for i := range messages {
		m := &messages[i]
		flags := messageFlags(m, topic)
		b = appendBytes(binary.AppendUvarint(b, flags), m.Value)
		if flags&messageTopic != 0 {
			b, topic = appendBytes(b, m.Topic), m.Topic
		}
		if flags > messageTopic {
			b = appendMessageOptions(b, m, flags)
		}
	}
	w.Buf = b
	w.endBatch(start, len(messages))
}

func messageFlags(m *api.Message, lastTopic string) uint64 {
	return flagIf(m.Topic != lastTopic, messageTopic) |
		flagIf(m.Key != nil, messageKey) |
		flagIf(len(m.Headers) > 0, messageHeaders) |
		flagIf(m.From != "", messageFrom) |
		flagIf(m.Queue != "", messageQueue) |
		flagIf(m.DedupID != "", messageDedupID) |
		flagIf(m.Partition != nil, messagePartition) |
		flagIf(m.Priority != 0, messagePriority) |
		flagIf(m.TTL != 0, messageTTL) |
		flagIf(m.DeliverAfter != 0, messageDeliverAfter) |
		flagIf(!m.DeliverAt.IsZero(), messageDeliverAt) |
		flagIf(!m.Timestamp.IsZero(), messageTimestamp) |
		flagIf(m.Retain, messageRetain) |
		flagIf(m.ReplyTo != "", messageReplyTo) |
		flagIf(m.CorrelationID != "", messageCorrelationID) |
		flagIf(m.RequireStored, messageRequireStored) |
		flagIf(m.Value == nil, messageNullValue)
}

func appendMessageOptions(b []byte, m *api.Message, flags uint64) []byte {
	if flags&messageKey != 0 {
		b = appendBytes(b, m.Key)
	}
	if flags&messageHeaders != 0 {
		b = appendHeaders(b, m.Headers)
	}
	if flags&messageFrom != 0 {
		b = appendBytes(b, m.From)
	}
	if flags&messageQueue != 0 {
		b = appendBytes(b, m.Queue)
	}
	if flags&messageDedupID != 0 {
		b = appendBytes(b, m.DedupID)
	}
	if flags&messagePartition != 0 {
		b = binary.AppendVarint(b, int64(*m.Partition))
	}
	if flags&messagePriority != 0 {
		b = binary.AppendVarint(b, int64(m.Priority))
	}
	if flags&messageTTL != 0 {
		b = binary.AppendVarint(b, int64(m.TTL))
	}
	if flags&messageDeliverAfter != 0 {
		b = binary.AppendVarint(b, int64(m.DeliverAfter))
	}
	if flags&messageDeliverAt != 0 {
		b = appendTime(b, m.DeliverAt)
	}
	if flags&messageTimestamp != 0 {
		b = appendTime(b, m.Timestamp)
	}
	if flags&messageReplyTo != 0 {
		b = appendBytes(b, m.ReplyTo)
	}
	if flags&messageCorrelationID != 0 {
		b = appendBytes(b, m.CorrelationID)
	}
	return b
}

// ParseMessages reads a packed batch, into buf if that has room. The messages'
// bytes and strings point into packed.
func ParseMessages(buf []api.Message, packed []byte) ([]api.Message, error) {
	return ParseMessagesFor(context.Background(), buf, packed)
}

// CountMessages returns how many a packed batch says that it has, or zero if it is malformed.
func CountMessages(packed []byte) int {
	u := unpacker{what: "messages", data: packed}
	return u.count(2)
}

// ParseMessagesFor is [ParseMessages] that charges the context's request for what it allocates.
func ParseMessagesFor(ctx context.Context, buf []api.Message, packed []byte) ([]api.Message, error) {
	u := unpacker{what: "messages", data: packed, ctx: ctx}
	count := u.count(2)
	if err := budget.From(ctx).Need(ctx, count*int(unsafe.Sizeof(api.Message{}))); err != nil {
		return nil, err
	}
	messages := resize(buf, count)
	var partitions []int
	topic := ""
	for i := range messages {
		m := &messages[i]
		*m = api.Message{} // one at a time, since clearing a huge batch would hold up a collection, and so everyone
		flags, value := u.entry()
		if flags >= messageUnknown {
			// Skipping it would store something other than what was asked for.
			u.malformed("a flag is unknown to this version of the broker")
		}
		m.Value = value
		if flags&messageTopic != 0 {
			topic = u.string()
		}
		m.Topic = topic
		if flags&messagePartition != 0 {
			if partitions == nil {
				partitions = make([]int, count)
			}
			m.Partition = &partitions[i]
		}
		if flags > messageTopic {
			u.messageOptions(m, flags)
		}
	}
	if err := u.finish(); err != nil {
		clear(buf[:min(count, cap(buf))])
		return nil, err
	}
	return messages, nil
}

func (u *unpacker) messageOptions(m *api.Message, flags uint64) {
	if flags&messageKey != 0 {
		m.Key = u.bytes()
	}
	if flags&messageHeaders != 0 {
		m.Headers = u.headers()
	}
	if flags&messageFrom != 0 {
		m.From = u.string()
	}
	if flags&messageQueue != 0 {
		m.Queue = u.string()
	}
	if flags&messageDedupID != 0 {
		m.DedupID = u.string()
	}
	if flags&messagePartition != 0 {
		*m.Partition = u.int()
	}
	if flags&messagePriority != 0 {
		m.Priority = u.int()
	}
	if flags&messageTTL != 0 {
		m.TTL = time.Duration(u.int64())
	}
	if flags&messageDeliverAfter != 0 {
		m.DeliverAfter = time.Duration(u.int64())
	}
	if flags&messageDeliverAt != 0 {
		m.DeliverAt = u.time()
	}
	if flags&messageTimestamp != 0 {
		m.Timestamp = u.time()
	}
	if flags&messageReplyTo != 0 {
		m.ReplyTo = u.string()
	}
	if flags&messageCorrelationID != 0 {
		m.CorrelationID = u.string()
	}
	m.RequireStored, m.Retain = flags&messageRequireStored != 0, flags&messageRetain != 0
	if flags&messageNullValue != 0 {
		if len(m.Value) > 0 {
			u.malformed("a null value has bytes")
		}
		m.Value = nil
	}
}
