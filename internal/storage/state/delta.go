package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// A delta is one checkpoint's changes in key order, each as
//
//	+------------+--------------------------------+-----+-------+
//	| key length | value length + 1, 0 if deleted | key | value |
//	|  uvarint   |            uvarint             |     |       |
//	+------------+--------------------------------+-----+-------+
//
// It is cut into pieces, at any byte, because bbolt needs a run of adjacent free
// pages for each value. The pieces of all deltas are numbered from 0 with none
// missing, and joined in that order they read as one long delta. A trailer
// follows them, so that losing the newest cannot pass for an older checkpoint.
const (
	pieceSize     = 32 << 10
	pieceOverhead = 32 // a piece's key, checksums and slot in a page
)

// A piece is the number of one part of the deltas.
type piece uint64

func (p piece) key() []byte { return binary.BigEndian.AppendUint64(nil, uint64(p)) }

// trailer is the last entry of the delta bucket, which holds count pieces.
func trailer(count piece) entry { return entry{piece(math.MaxUint64).key(), count.key()} }

func encodeDelta(changes *layer) []byte {
	size := 0
	for e := range changes.tree.Scan {
		size += len(e.key) + len(e.value) + 2*binary.MaxVarintLen32
	}
	delta := make([]byte, 0, size)
	for e := range changes.tree.Scan {
		delta = binary.AppendUvarint(delta, uint64(len(e.key)))
		if e.deleted() {
			delta = append(delta, 0)
		} else {
			delta = binary.AppendUvarint(delta, uint64(len(e.value))+1)
		}
		delta = append(append(delta, e.key...), e.value...)
	}
	return delta
}

func splitDelta(delta []byte, next piece) (pieces []entry) {
	for part := range slices.Chunk(delta, pieceSize) {
		pieces = append(pieces, entry{next.key(), part})
		next++
	}
	return pieces
}

// decodeDelta lays delta over l, and reports whether it was well formed.
func decodeDelta(l *layer, delta []byte) bool {
	for len(delta) > 0 {
		keyLen, n := binary.Uvarint(delta)
		if n <= 0 {
			return false
		}
		valueTag, m := binary.Uvarint(delta[n:])
		if m <= 0 {
			return false
		}
		delta = delta[n+m:]
		if left := uint64(len(delta)); keyLen == 0 || keyLen > left || valueTag > left-keyLen+1 {
			return false
		}
		e := entry{key: bytes.Clone(delta[:keyLen])}
		delta = delta[keyLen:]
		if valueTag > 0 {
			e.value, delta = append([]byte{}, delta[:valueTag-1]...), delta[valueTag-1:]
		}
		l.set(e)
	}
	return true
}

func loadDeltas(b Backend) (*version, error) {
	v := &version{overlay: newLayer()}
	var parts [][]byte
	for ; ; v.pieces++ {
		want := v.pieces.key()
		e, err := b.first(deltaBucket, span{from: want})
		if err != nil {
			return nil, err
		}
		if end := trailer(v.pieces); bytes.Equal(e.key, end.key) && bytes.Equal(e.value, end.value) {
			break
		}
		if !bytes.Equal(e.key, want) {
			return nil, damaged(b.name(), fmt.Sprintf("piece %d of its recent changes is missing", v.pieces))
		}
		parts = append(parts, e.value)
		v.deltaBytes += int64(len(e.value) + pieceOverhead)
	}
	if !decodeDelta(v.overlay, bytes.Join(parts, nil)) {
		return nil, damaged(b.name(), "its recent changes are cut short")
	}
	return v, nil
}
