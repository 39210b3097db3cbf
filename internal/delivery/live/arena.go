package live

import (
	"unsafe"

	"github.com/fanlog/fanlog/api"
)

// What a buffer is charged beyond a record's bytes: for the record's struct
// with its place in the queue, and for each header's struct.
const (
	recordOverhead = 256
	headerOverhead = 32
)

func costOf(r *api.Record) int64 {
	return int64(recordOverhead + headerOverhead*len(r.Headers) + bytesOf(r))
}

func bytesOf(r *api.Record) int {
	n := len(r.Topic) + len(r.Key) + len(r.Value) + len(r.From) + len(r.User) + len(r.Envelope) + len(r.ReplyTo) + len(r.CorrelationID)
	for _, h := range r.Headers {
		n += len(h.Key) + len(h.Value)
	}
	return n
}

// arena holds deep copies of records in three allocations.
type arena struct {
	records []api.Record
	headers api.Headers
	bytes   []byte // written once, so that strings can point into it
}

type arenaSize struct{ records, headers, bytes int }

func (s *arenaSize) add(r *api.Record) {
	s.records++
	s.headers += len(r.Headers)
	s.bytes += bytesOf(r)
}

func newArena(s arenaSize) arena {
	return arena{make([]api.Record, 0, s.records), make(api.Headers, 0, s.headers), make([]byte, 0, s.bytes)}
}

// cloneRecord makes a deep copy that shares memory with no other.
func cloneRecord(r *api.Record) *api.Record {
	var size arenaSize
	size.add(r)
	a := newArena(size)
	return a.clone(r)
}

func (a *arena) clone(r *api.Record) *api.Record {
	a.records = append(a.records, *r)
	c := &a.records[len(a.records)-1]
	c.Topic, c.From, c.User = a.cloneString(r.Topic), a.cloneString(r.From), a.cloneString(r.User)
	c.Key, c.Value = a.cloneBytes(r.Key), a.cloneBytes(r.Value)
	c.Envelope = api.Envelope(a.cloneString(string(r.Envelope)))
	c.ReplyTo, c.CorrelationID = a.cloneString(r.ReplyTo), a.cloneString(r.CorrelationID)
	c.Headers = nil
	if len(r.Headers) > 0 {
		start := len(a.headers)
		for _, h := range r.Headers {
			a.headers = append(a.headers, api.Header{Key: a.cloneString(h.Key), Value: a.cloneString(h.Value)})
		}
		c.Headers = a.headers[start:len(a.headers):len(a.headers)]
	}
	return c
}

// cloneBytes keeps nil apart from empty, and leaves no room to append into.
func (a *arena) cloneBytes(b []byte) []byte {
	if b == nil {
		return nil
	}
	start := len(a.bytes)
	a.bytes = append(a.bytes, b...)
	return a.bytes[start:len(a.bytes):len(a.bytes)]
}

func (a *arena) cloneString(s string) string {
	if s == "" {
		return ""
	}
	start := len(a.bytes)
	a.bytes = append(a.bytes, s...)
	return unsafe.String(&a.bytes[start], len(s))
}
