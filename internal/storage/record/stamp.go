package record

import (
	"encoding/binary"
	"hash/crc32"
	"math"
)

// Stamp is what the broker adds to a body when it appends it to a log.
type Stamp struct {
	Base Offset
	Time Time
	// Serial numbers the publish call, so that serial and place together give
	// publish order across partitions.
	Serial      uint64
	Incarnation Incarnation
	// Hidden marks a block of a hidden log, whose offsets are not shown.
	Hidden bool

	// The idempotent producer's, if there was one.
	Producer      uint64
	ProducerEpoch uint16
	Sequence      int32
}

// Header precedes a body in a file, and says enough to skip it.
//
//	marker:1  flags:1  length:1  checksum:4
//	base  end-base  body size  serial  incarnation:uvarints  time:varint
//	[producer  epoch:uvarints  sequence:varint]
//
// The length is that of the whole header. The checksum is the CRC-32C of all its
// other bytes, XOR a [Salt].
type Header struct {
	Stamp
	End Offset
	// Size is the header's own, and BodySize that of the body after it.
	Size, BodySize int
}

// Salt ties a header to its place. A file's writer derives it from the header's
// position and a secret, so that a reader who searches for the next header after
// damage is not fooled by a payload that holds one.
type Salt uint32

const (
	// Marker is the first byte of every header. It never occurs in UTF-8.
	Marker = 0xFB
	// MaxHeaderSize bounds the length of a header.
	MaxHeaderSize = 80

	checksumAt = 3
	numbersAt  = checksumAt + crc32.Size
)

const (
	stampHidden = 1 << iota
	stampProducer
)

// AppendHeader appends the header that goes before b's body.
func (b *Block) AppendHeader(dst []byte, salt Salt) []byte {
	start := len(dst)
	dst = append(dst, Marker, 0, 0, 0, 0, 0, 0)
	for _, n := range [...]uint64{uint64(b.Base), uint64(b.End() - b.Base), uint64(len(b.body)), b.Serial, uint64(b.Incarnation)} {
		dst = binary.AppendUvarint(dst, n)
	}
	dst = binary.AppendVarint(dst, int64(b.Time))
	if b.Hidden {
		dst[start+1] |= stampHidden
	}
	if b.Producer != 0 || b.ProducerEpoch != 0 || b.Sequence != 0 {
		dst[start+1] |= stampProducer
		dst = binary.AppendUvarint(dst, b.Producer)
		dst = binary.AppendUvarint(dst, uint64(b.ProducerEpoch))
		dst = binary.AppendVarint(dst, int64(b.Sequence))
	}
	header := dst[start:]
	header[2] = byte(len(header))
	binary.LittleEndian.PutUint32(header[checksumAt:], headerChecksum(header, salt))
	return dst
}

func headerChecksum(header []byte, salt Salt) uint32 {
	return crc32.Update(crc32.Checksum(header[:checksumAt], castagnoli), castagnoli, header[numbersAt:]) ^ uint32(salt)
}

// ParseHeader reads the header at the start of data, if a sound one is there.
func ParseHeader(data []byte, salt Salt) (h Header, ok bool) {
	if len(data) < numbersAt || data[0] != Marker {
		return Header{}, false
	}
	flags, size := data[1], int(data[2])
	if size < numbersAt || size > min(len(data), MaxHeaderSize) ||
		binary.LittleEndian.Uint32(data[checksumAt:]) != headerChecksum(data[:size], salt) {
		return Header{}, false
	}
	s := scanner{data: data[numbersAt:size]}
	h.Size = size
	h.Base = Offset(s.upTo(math.MaxInt64 - math.MaxInt32))
	h.End = h.Base + Offset(s.upTo(math.MaxInt32))
	h.BodySize = int(s.upTo(MaxBodySize))
	h.Serial = s.uvarint()
	h.Incarnation = Incarnation(s.upTo(math.MaxUint32))
	h.Time = Time(s.varint())
	h.Hidden = flags&stampHidden != 0
	if flags&stampProducer != 0 {
		h.Producer = s.uvarint()
		h.ProducerEpoch = uint16(s.upTo(math.MaxUint16))
		h.Sequence = int32(s.varint())
	}
	return h, !s.failed
}

// SaltOf returns the salt under which the header at the start of data would be
// sound. Any bytes have one, so it proves nothing until another header agrees.
func SaltOf(data []byte) (Salt, bool) {
	if len(data) < numbersAt || int(data[2]) < numbersAt || int(data[2]) > len(data) {
		return 0, false
	}
	return Salt(binary.LittleEndian.Uint32(data[checksumAt:]) ^ headerChecksum(data[:data[2]], 0)), true
}
