package record

import "encoding/binary"

// SaltOf returns the salt under which the header at the start of data would be
// sound. Any bytes have one, so it proves nothing until another header agrees.
func SaltOf(data []byte) (Salt, bool) {
	if len(data) < numbersAt || int(data[2]) < numbersAt || int(data[2]) > len(data) {
		return 0, false
	}
	return Salt(binary.LittleEndian.Uint32(data[checksumAt:]) ^ headerChecksum(data[:data[2]], 0)), true
}
