package state

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Salvage puts in a store each record of a damaged file that passes its
// checksums, and says what it has passed over. Each was true once, but where a
// newer version is lost an older one may stand in its place.
func Salvage(file io.ReaderAt, into *Store) (losses []string, err error) {
	metas := readMetas(file)
	if len(metas) == 1 {
		losses = append(losses, "one of its two headers is garbled, so its last commit may be lost")
	}
	for _, meta := range metas {
		deltas := deltaSalvage{changes: newLayer()}
		w := boltWalk{pageChecker: pageChecker{boltMeta: meta, file: file}}
		w.visit = func(in bucket, e entry) error {
			if in == deltaBucket {
				deltas.add(e)
				return nil
			}
			return into.load(e.key, e.value)
		}
		found := w.run()
		for _, fault := range w.faults {
			losses = append(losses, fault.Error())
		}
		if !found {
			losses = append(losses, fmt.Sprintf("commit %d is lost", meta.transaction))
			continue
		}
		deltas.finish()
		for e := range deltas.changes.tree.Scan {
			if e.deleted() {
				into.Delete(e.key)
			} else {
				into.Put(e.key, e.value)
			}
		}
		return append(losses, deltas.losses...), w.err
	}
	return append(losses, "none of it can be read"), nil
}

// deltaSalvage lays over each other the deltas of which some pieces are missing.
type deltaSalvage struct {
	changes *layer
	next    piece
	ended   bool   // the trailer has come
	adrift  bool   // pending may begin in the middle of a delta
	pending []byte // pieces since the last that ended a delta
	losses  []string
}

func (d *deltaSalvage) add(e entry) {
	if len(e.key) != len(d.next.key()) {
		return
	}
	number := piece(binary.BigEndian.Uint64(e.key))
	d.ended = number == math.MaxUint64
	if d.ended {
		number, e.value = piece(binary.BigEndian.Uint64(e.value)), nil
	}
	if number != d.next {
		d.flush()
		d.adrift = true
		d.losses = append(d.losses, fmt.Sprintf("pieces %d to %d of its recent changes are lost", d.next, number-1))
	}
	d.next, d.pending = number+1, append(d.pending, e.value...)
	if len(e.value) < pieceSize {
		d.flush()
		d.adrift = false
	}
}

// flush takes the whole changes in pending. After a hole, it must first prove to
// be a whole checkpoint: well formed, with Meta for its first key.
func (d *deltaSalvage) flush() {
	delta := d.pending
	d.pending = nil
	if !d.adrift {
		decodeDelta(d.changes, delta)
		return
	}
	if l := newLayer(); decodeDelta(l, delta) {
		if first, ok := l.tree.Min(); ok && bytes.Equal(first.key, Meta.Key()) {
			d.changes.absorb(l)
		}
	}
}

func (d *deltaSalvage) finish() {
	d.flush()
	if !d.ended {
		d.losses = append(d.losses, fmt.Sprintf("its recent changes from piece %d on, if it had any, are lost", d.next))
	}
}
