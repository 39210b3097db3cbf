package journal

import (
	"bytes"
	"hash/crc32"
)

// sectorBytes is the least that a drive writes whole.
const sectorBytes = 512

// hasFlippedBit reports whether rest, which follows the good entries, starts with
// a frame that reached the disk whole and has since had one bit flipped.
//
// Being one bit from whole does not prove that: a sector that was never written
// can differ by one bit from what was meant for it. So the bit must also lie in
// a sector that is known to have been written.
func (s *segment) hasFlippedBit(rest []byte) bool {
	f, headerIsGood := parseFrame(rest, s.salt)
	if !headerIsGood {
		f = parseFlippedFrame(rest, s.salt)
	}
	if f.mark || f.index != s.next() || f.size() > int64(len(rest)) {
		return false
	}
	if following, ok := parseFrame(rest[f.size():], s.salt); !ok || following.index != f.index+1 {
		return false
	}
	body, bodyAt := rest[frameHeaderSize:f.size()], s.end()+frameHeaderSize
	difference := crc32.Update(s.salt.seed(), castagnoli, body) ^ f.bodySum
	if !headerIsGood {
		// Part of a header could be left of the mark that it replaced, but not all.
		return difference == 0 && sameSector(s.end(), bodyAt-1)
	}
	at, found := locateFlip(difference, int64(len(body)))
	if !found {
		return false
	}
	besideHeader := sameSector(bodyAt+at, bodyAt-1) || sameSector(bodyAt+at, s.end()+f.size())
	// Where the file is not recycled, a sector that was never written is zeros.
	return besideHeader || bodyAt >= s.note.stale && !bytes.Contains(body, zeros[:sectorBytes])
}

func sameSector(a, b int64) bool { return a/sectorBytes == b/sectorBytes }

// parseFlippedFrame decodes a header that is one bit from good, or returns zero.
func parseFlippedFrame(b []byte, s salt) frame {
	header := bytes.Clone(b[:min(len(b), frameHeaderSize)])
	for bit := range 8 * len(header) {
		header[bit/8] ^= 1 << (bit % 8)
		if f, ok := parseFrame(header, s); ok {
			return f
		}
		header[bit/8] ^= 1 << (bit % 8)
	}
	return frame{}
}

// locateFlip finds the byte, among size, in which one flipped bit changes their sum
// by difference. A CRC is linear, so that depends only on how far from the end it is.
func locateFlip(difference uint32, size int64) (at int64, found bool) {
	effect := uint32(1)
	for bit := 8*size - 1; bit >= 0; bit-- {
		effect = effect>>1 ^ (effect&1)*crc32.Castagnoli
		if effect == difference {
			return bit / 8, true
		}
	}
	return 0, false
}
