package record

import "encoding/binary"

// Timestamp returns that of record i as a reader sees it: the producer's, or else the broker's.
func (b *Block) Timestamp(i int) Time {
	e := &b.entries[i]
	if e.flags&hasExtensions == 0 {
		return b.Time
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
		if tag, field := s.uvarint(), s.field(); tag == tagTimestamp {
			n, _ := binary.Varint(field)
			return Time(n)
		}
	}
	return b.Time
}
