package route

import (
	"encoding/binary"
	"strings"
)

// PartitionOf places a key as Kafka's Java client does.
func PartitionOf(key []byte, partitions uint32) uint32 { return murmur2(key) & 0x7fffffff % partitions }

// murmur2 is the 32-bit MurmurHash2, with Kafka's seed.
func murmur2(data []byte) uint32 {
	const seed, multiplier = 0x9747b28c, 0x5bd1e995
	h := seed ^ uint32(len(data))
	for ; len(data) >= 4; data = data[4:] {
		k := binary.LittleEndian.Uint32(data) * multiplier
		h = h*multiplier ^ (k^k>>24)*multiplier
	}
	if len(data) > 0 {
		var tail [4]byte
		copy(tail[:], data)
		h = (h ^ binary.LittleEndian.Uint32(tail[:])) * multiplier
	}
	h = (h ^ h>>13) * multiplier
	return h ^ h>>15
}

// LevelOf returns a topic's nth level, counted from 1, or nil if it has fewer.
func LevelOf(topic string, n int) []byte {
	for text := range strings.SplitSeq(topic, "/") {
		n--
		if n == 0 {
			return append([]byte{}, text...)
		}
	}
	return nil
}
