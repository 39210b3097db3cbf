// Package record is the stored form of messages: a codec with no I/O.
//
// A publisher encodes the records of one partition into a body, with a
// [Builder]. The broker gives the body a [Stamp], which makes it a [Block].
// Body and stamp have a checksum each, so neither step redoes the other's work.
//
// A block is checked in full when it is made: bad bytes are an error then, and
// nothing can fail later. What is read from a block aliases it, and must not be
// changed.
package record

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/fanlog/fanlog/api"
)

// ErrMalformed is matched by every error about bytes that are not a block.
var ErrMalformed = errors.New("malformed block")

func malformed(why string) error { return fmt.Errorf("%w: %s", ErrMalformed, why) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Record is one stored message.
type Record struct {
	// Place is its position in the publish call.
	Place int
	// Offset is set when reading, and ignored by a [Builder].
	Offset Offset

	Topic, Queue, From, User, DedupID string
	// ReplyTo and CorrelationID need format 2.
	ReplyTo, CorrelationID string
	// Key and Value keep nil apart from empty.
	Key, Value  []byte
	Headers     api.Headers
	NullHeaders NullHeaders

	// Timestamp is the producer's. It and DeliverAt are 0 for none.
	Timestamp, DeliverAt Time
	DeliverAfter, TTL    time.Duration
	Priority             uint8
	Envelope             api.Envelope
	// DeadIn names the queues that it has been a dead letter of, a line each. No client sees it.
	DeadIn string
}

// Size returns the bytes of the key, the value and the headers.
func (r *Record) Size() int {
	size := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += len(h.Key) + len(h.Value)
	}
	return size
}
