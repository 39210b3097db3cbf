package record

// NullHeaders tells which of a record's headers have no value at all, as only
// Kafka's can. To other readers those are empty. It has a bit for each header,
// from the lowest of its first byte.
type NullHeaders string

// Has reports whether header i is null.
func (n NullHeaders) Has(i int) bool { return i/8 < len(n) && n[i/8]>>(i%8)&1 != 0 }

// MarkNull sets the bit of header i in the bytes of a [NullHeaders].
func MarkNull(bits []byte, i int) []byte {
	for len(bits) <= i/8 {
		bits = append(bits, 0)
	}
	bits[i/8] |= 1 << (i % 8)
	return bits
}
