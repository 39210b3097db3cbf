package record

import (
	"encoding/binary"
	"unsafe"
)

// appendField appends a length and that many bytes.
func appendField[T string | []byte](dst []byte, field T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// cutField splits off a field that a [scanner] has already checked.
func cutField(data []byte) (field, rest []byte) {
	size, at := uint64(data[0]), uint64(1)
	for shift := 7; data[at-1] >= 0x80; shift += 7 {
		size = size&^(1<<shift) | uint64(data[at])<<shift
		at++
	}
	end := at + size
	return data[at:end:end], data[end:]
}

// text views bytes as a string, which is sound because blocks never change.
func text(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// scanner reads bytes that may be bad. Once it fails it reads only zeros, so
// callers check once, at the end.
type scanner struct {
	data   []byte
	at     int
	failed bool
}

func (s *scanner) fail() { s.at, s.failed = len(s.data), true }

func (s *scanner) more() bool { return s.at < len(s.data) }

func (s *scanner) byte() byte {
	if !s.more() {
		s.fail()
		return 0
	}
	s.at++
	return s.data[s.at-1]
}

func (s *scanner) uvarint() uint64 {
	if s.more() && s.data[s.at] < 0x80 { // most are one byte
		s.at++
		return uint64(s.data[s.at-1])
	}
	n, size := binary.Uvarint(s.data[s.at:])
	if size <= 0 {
		s.fail()
		return 0
	}
	s.at += size
	return n
}

// upTo reads a number that may not pass limit.
func (s *scanner) upTo(limit uint64) uint64 {
	n := s.uvarint()
	if n > limit {
		s.fail()
		return 0
	}
	return n
}

func (s *scanner) varint() int64 {
	n := s.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

func (s *scanner) field() []byte {
	size := s.uvarint()
	if size > uint64(len(s.data)-s.at) {
		s.fail()
		return nil
	}
	s.at += int(size)
	return s.data[s.at-int(size) : s.at]
}
