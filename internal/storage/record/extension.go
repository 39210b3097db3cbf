package record

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/fanlog/fanlog/api"
)

// An extension is an optional part of a record: a uvarint tag and a field, which
// for a number holds a varint. Readers skip the tags that they do not know, and
// rewrites keep them. Tags are stored, so new ones go at the end.
const (
	tagTimestamp = iota + 1
	tagDeliverAt
	tagDeliverAfter
	tagTTL
	tagPriority
	tagDedupID
	tagEnvelope
	tagNullHeaders
	tagReplyTo
	tagCorrelationID
	tagDeadIn
)

func appendExtensions(dst []byte, r *Record) []byte {
	dst = appendNumber(dst, tagTimestamp, int64(r.Timestamp))
	dst = appendNumber(dst, tagDeliverAt, int64(r.DeliverAt))
	dst = appendNumber(dst, tagDeliverAfter, int64(r.DeliverAfter))
	dst = appendNumber(dst, tagTTL, int64(r.TTL))
	dst = appendNumber(dst, tagPriority, int64(r.Priority))
	if r.Envelope != "" {
		dst = appendField(append(dst, tagEnvelope), string(r.Envelope))
	}
	if r.NullHeaders != "" {
		dst = appendField(append(dst, tagNullHeaders), string(r.NullHeaders))
	}
	if r.DeadIn != "" {
		dst = appendField(append(dst, tagDeadIn), r.DeadIn)
	}
	if r.DedupID != "" {
		dst = appendField(append(dst, tagDedupID), r.DedupID)
	}
	if r.ReplyTo != "" {
		dst = appendField(append(dst, tagReplyTo), r.ReplyTo)
	}
	if r.CorrelationID != "" {
		dst = appendField(append(dst, tagCorrelationID), r.CorrelationID)
	}
	return dst
}

func appendNumber(dst []byte, tag byte, n int64) []byte {
	if n == 0 {
		return dst
	}
	var number [binary.MaxVarintLen64]byte
	return appendField(append(dst, tag), binary.AppendVarint(number[:0], n))
}

func validExtensions(data []byte) bool {
	s := scanner{data: data}
	for s.more() {
		s.uvarint()
		s.field()
	}
	return !s.failed
}

func readExtensions(data []byte, into *Record) {
	for s := (scanner{data: data}); s.more(); {
		tag, field := s.uvarint(), s.field()
		n, _ := binary.Varint(field)
		switch tag {
		case tagTimestamp:
			into.Timestamp = Time(n)
		case tagDeliverAt:
			into.DeliverAt = Time(n)
		case tagDeliverAfter:
			into.DeliverAfter = time.Duration(n)
		case tagTTL:
			into.TTL = time.Duration(n)
		case tagPriority:
			into.Priority = uint8(n)
		case tagEnvelope:
			into.Envelope = api.Envelope(text(field))
		case tagNullHeaders:
			into.NullHeaders = NullHeaders(text(field))
		case tagDeadIn:
			into.DeadIn = text(field)
		case tagDedupID:
			into.DedupID = text(field)
		case tagReplyTo:
			into.ReplyTo = text(field)
		case tagCorrelationID:
			into.CorrelationID = text(field)
		}
	}
}

// Timestamp returns that of record i as a reader sees it: the producer's, or else the broker's.
func (b *Block) Timestamp(i int) Time { return cmp.Or(Time(b.number(i, tagTimestamp)), b.Time) }

// Priority returns that of record i.
func (b *Block) Priority(i int) uint8 { return uint8(b.number(i, tagPriority)) }

// number returns one extension of record i, or 0.
func (b *Block) number(i int, wanted uint64) int64 {
	e := &b.entries[i]
	if e.flags&hasExtensions == 0 {
		return 0
	}
	rest := b.records[e.parts:]
	if e.flags&hasKey != 0 {
		_, rest = cutField(rest)
	}
	if e.flags&hasValue != 0 {
		_, rest = cutField(rest)
	}
	extensions, _ := cutField(rest)
	for s := (scanner{data: extensions}); s.more(); {
		if tag, field := s.uvarint(), s.field(); tag == wanted {
			n, _ := binary.Varint(field)
			return n
		}
	}
	return 0
}

// NullHeaders tells which of a record's headers have no value at all, as only
// Kafka's can. To other readers those are empty. It has a bit for each header,
// from the lowest of its first byte.
type NullHeaders string

// Has reports whether header i is null.
func (n NullHeaders) Has(i int) bool { return i/8 < len(n) && n[i/8]>>(i%8)&1 != 0 }

// MarkNull sets the bit of header i in the bytes of a [NullHeaders].
func MarkNull(bits []byte, i int) []byte {
	for len(bits) <= i/8 {
		bits = append(bits, 0)
	}
	bits[i/8] |= 1 << (i % 8)
	return bits
}
