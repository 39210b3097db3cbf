package wire

import (
	"encoding/binary"
	"slices"

	"github.com/fanlog/fanlog/api"
)

// A result is: uint flags, and their fields. Without its flag a field follows
// from the result before: the next id, the next offset of the same partition,
// and the same counts. Most results are therefore one byte.
const (
	resultStored      = 1 << iota // no field
	resultDuplicate               // no field
	resultID                      // token
	resultPlace                   // int partition, int offset
	resultQueues                  // int
	resultSubscribers             // int
	resultUnknown
)

// beforeResults stands before the first result of a batch.
var beforeResults = api.PublishResult{Partition: -1, Offset: -1}

// Results writes a packed batch of the results of a publish.
func (w *Writer) Results(results []api.PublishResult) {
	b, start, last := w.Buf, len(w.Buf), &beforeResults
	for i := range results {
		r := &results[i]
		flags := flagIf(r.Stored, resultStored) |
			flagIf(r.Duplicate, resultDuplicate) |
			flagIf(tokenOf(r.ID[:]) != tokenOf(last.ID[:]).next(), resultID) |
			flagIf(r.Partition != last.Partition || r.Offset != nextOffset(last.Offset), resultPlace) |
			flagIf(r.Queues != last.Queues, resultQueues) |
			flagIf(r.Subscribers != last.Subscribers, resultSubscribers)
		b = binary.AppendUvarint(b, flags)
		if flags&resultID != 0 {
			b = append(b, r.ID[:]...)
		}
		if flags&resultPlace != 0 {
			b = binary.AppendVarint(binary.AppendVarint(b, int64(r.Partition)), r.Offset)
		}
		if flags&resultQueues != 0 {
			b = binary.AppendVarint(b, int64(r.Queues))
		}
		if flags&resultSubscribers != 0 {
			b = binary.AppendVarint(b, int64(r.Subscribers))
		}
		last = r
	}
	w.Buf = b
	w.endBatch(start, len(results))
}

// ParseResults reads a packed batch, into buf if that has room.
func ParseResults(buf []api.PublishResult, packed []byte) ([]api.PublishResult, error) {
	u := unpacker{what: "results", data: packed}
	count := u.count(1)
	results := slices.Grow(buf[:0], count)[:count]
	r, id := beforeResults, token{}
	for i := range results {
		flags := u.uint()
		r.Stored, r.Duplicate = flags&resultStored != 0, flags&resultDuplicate != 0
		id, r.Offset = id.next(), nextOffset(r.Offset)
		if flags&resultID != 0 {
			id = u.token()
		}
		if flags&resultPlace != 0 {
			r.Partition, r.Offset = u.int(), u.int64()
		}
		if flags&resultQueues != 0 {
			r.Queues = u.int()
		}
		if flags&resultSubscribers != 0 {
			r.Subscribers = u.int()
		}
		u.skipFrom(resultUnknown, flags)
		results[i] = r
		id.put(results[i].ID[:])
	}
	if err := u.finish(); err != nil {
		return nil, err
	}
	return results, nil
}
