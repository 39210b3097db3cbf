package contestant

// A bodyBuffer holds the bodies of one publish. The peers' messages have no key,
// and it costs them less in the body than in a header, so in a tree a body is:
//
//	length of the key (1 byte) | key | value
type bodyBuffer []byte

func (b *bodyBuffer) reset() { *b = (*b)[:0] }

// pack returns a message's body, which is valid until reset.
func (b *bodyBuffer) pack(l Layout, m Message) []byte {
	if !l.Tree {
		return m.Value
	}
	start := len(*b)
	*b = append(*b, byte(len(m.Key)))
	*b = append(*b, m.Key...)
	*b = append(*b, m.Value...)
	return (*b)[start:]
}

// unpack leaves a body that is too short for its key as it is, for the check to refuse.
func (l Layout) unpack(topic string, body []byte) Received {
	if !l.Tree || len(body) == 0 || int(body[0]) >= len(body) {
		return Received{Value: body}
	}
	end := 1 + int(body[0])
	return Received{topic, body[1:end], body[end:]}
}
