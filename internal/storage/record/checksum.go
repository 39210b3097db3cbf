package record

import (
	"encoding/binary"
	"hash/crc32"
)

// Checksum sums the records. It does not depend on the bytes that a compressor chose,
// which may differ between its releases.
func (b *Block) Checksum() uint32 {
	if b.codec != plain {
		return crc32.Checksum(b.records, castagnoli)
	}
	return binary.LittleEndian.Uint32(b.body[len(b.body)-crc32.Size:])
}
