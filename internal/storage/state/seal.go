package state

import (
	"encoding/binary"
	"hash/crc32"
)

// In a file, each value is sealed with two checksums (CRC-32C, little-endian):
//
//	+------------+--------------------+-------+
//	| of the key | of key, then value | value |
//	|     4      |         4          |       |
//	+------------+--------------------+-------+
//
// The first lets a read vouch for the keys beside the one that it looks for,
// without reading their values.
const sealSize = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal(e entry) []byte {
	sum := crc32.Checksum(e.key, castagnoli)
	sealed := make([]byte, 0, sealSize+len(e.value))
	sealed = binary.LittleEndian.AppendUint32(sealed, sum)
	sealed = binary.LittleEndian.AppendUint32(sealed, crc32.Update(sum, castagnoli, e.value))
	return append(sealed, e.value...)
}

func keyIntact(key, sealed []byte) bool {
	return len(key) > 0 && len(key) <= MaxKeySize && len(sealed) >= sealSize &&
		binary.LittleEndian.Uint32(sealed) == crc32.Checksum(key, castagnoli)
}

// unseal copies out an entry whose key is intact, if its value is too.
func unseal(key, sealed []byte) (entry, bool) {
	keySum, value := binary.LittleEndian.Uint32(sealed), sealed[sealSize:]
	if binary.LittleEndian.Uint32(sealed[4:]) != crc32.Update(keySum, castagnoli, value) {
		return entry{}, false
	}
	both := append(append(make([]byte, 0, len(key)+len(value)), key...), value...)
	return entry{both[:len(key):len(key)], both[len(key):]}, true
}
