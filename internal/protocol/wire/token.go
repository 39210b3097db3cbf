package wire

import "encoding/binary"

const tokenBytes = 20

// token is an id or a receipt as numbers, which are compared and counted up in
// registers. As an array of bytes that took several times as long.
type token struct {
	head    uint64
	middle  uint32
	counter uint64
}

func tokenOf(b []byte) token {
	return token{binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint32(b[8:]), binary.BigEndian.Uint64(b[12:])}
}

func (t token) put(b []byte) {
	binary.LittleEndian.PutUint64(b, t.head)
	binary.LittleEndian.PutUint32(b[8:], t.middle)
	binary.BigEndian.PutUint64(b[12:], t.counter)
}

// next returns the token that follows t. That of no token is no token.
func (t token) next() token {
	if t.head|uint64(t.middle)|t.counter != 0 {
		t.counter++
	}
	return t
}

func (t *token) advance() { t.counter = t.next().counter }
