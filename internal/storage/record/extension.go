package record

import (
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
	if r.DedupID != "" {
		dst = appendField(append(dst, tagDedupID), r.DedupID)
	}
	return dst
}

func appendNumber(dst []byte, tag byte, n int64) []byte {
	if n == 0 {
		return dst
	}
	return appendVarintField(dst, tag, n)
}

func appendVarintField(dst []byte, tag byte, n int64) []byte {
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
		case tagDedupID:
			into.DedupID = text(field)
		}
	}
}
