package record

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// A label is text that tends to repeat within a body, and is spelled out once:
//
//	0  field    a new label
//	n:uvarint   the n-th new label of this body, from 1
const (
	// maxLabels is how many of a body's first labels can be referred to.
	maxLabels  = 512
	labelSlots = 2 * maxLabels
)

// span is a run of bytes in a buffer that may move as it grows.
type span struct{ from, to int }

func (s span) in(buf []byte) string { return text(buf[s.from:s.to]) }

// dictionary finds the labels already written. A slot counts only if the label
// that it names points back at it, so a reset need not clear the slots.
type dictionary struct {
	slots  [labelSlots]uint16
	labels []label
}

type label struct {
	span
	slot uint64
}

func (d *dictionary) reset() { d.labels = d.labels[:0] }

// append writes s to buf as a label, and tells where it is spelled out.
func (d *dictionary) append(buf []byte, s string) ([]byte, span) {
	slot := xxhash.Sum64String(s) % labelSlots
	for ; ; slot = (slot + 1) % labelSlots {
		n := int(d.slots[slot])
		if n >= len(d.labels) || d.labels[n].slot != slot {
			break
		}
		if known := d.labels[n].span; known.in(buf) == s {
			return binary.AppendUvarint(buf, uint64(n+1)), known
		}
	}
	buf = appendField(append(buf, 0), s)
	spelled := span{len(buf) - len(s), len(buf)}
	if len(d.labels) < maxLabels {
		d.slots[slot] = uint16(len(d.labels))
		d.labels = append(d.labels, label{spelled, slot})
	}
	return buf, spelled
}

// label reads a label, given the positions of the known ones. It returns the
// position of its field, or 0 if that is empty.
func (s *scanner) label(known []uint32) (uint32, []uint32) {
	if n := s.upTo(uint64(len(known))); n > 0 {
		return known[n-1], known
	}
	at := uint32(s.at)
	if len(s.field()) == 0 {
		at = 0
	}
	if len(known) < maxLabels {
		known = append(known, at)
	}
	return at, known
}
