package state

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A dump is all of a store's records in key order, each as
//
//	| key length | value length | key | value |
//	      4            4                           big-endian
const maxDumpedValue = 1 << 30

// loadStep bounds the memory of a bulk load.
const loadStep = 16 << 20

// Dump writes all that r holds.
func Dump(r Reader, to io.Writer) error {
	w := bufio.NewWriterSize(to, 256<<10)
	for key, value := range r.Scan(nil, nil) {
		lengths := binary.BigEndian.AppendUint32(nil, uint32(len(key)))
		for _, part := range [][]byte{binary.BigEndian.AppendUint32(lengths, uint32(len(value))), key, value} {
			if _, err := w.Write(part); err != nil {
				return err
			}
		}
	}
	return errors.Join(r.Err(), w.Flush())
}

// Load adds a dump of so many bytes to a new store, and commits as it goes.
func (s *Store) Load(from io.Reader, size int64) error {
	r := bufio.NewReader(io.LimitReader(from, size))
	for size > 0 {
		var lengths [8]byte
		if _, err := io.ReadFull(r, lengths[:]); err != nil {
			return err
		}
		key, value := int64(binary.BigEndian.Uint32(lengths[:])), int64(binary.BigEndian.Uint32(lengths[4:]))
		size -= int64(len(lengths)) + key + value
		if key == 0 || key > MaxKeySize || value > maxDumpedValue || size < 0 {
			return fmt.Errorf("%w: a record claims a key of %d bytes and a value of %d", ErrDamaged, key, value)
		}
		both := make([]byte, key+value)
		if _, err := io.ReadFull(r, both); err != nil {
			return err
		}
		if err := s.load(both[:key], both[key:]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) load(key, value []byte) error {
	s.Put(key, value)
	if s.DirtyBytes() < loadStep {
		return nil
	}
	return s.Freeze().Commit()
}
