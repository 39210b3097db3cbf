package jsonform

import "unicode/utf8"

// Footprint returns about how much memory [Decode] takes for data, and a call for what it decodes.
func Footprint(data []byte) int {
	const (
		copies     = 3 // the decoder's buffer, which grows, and the values
		objectCost = 512
		itemCost   = 48
	)
	size, inString := copies*len(data), false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case inString:
		case c == '{':
			size += objectCost
		case c == ',':
			size += itemCost
		}
	}
	return size
}

// EncodedSize returns about how much memory it takes to put a key or a value into an answer.
func EncodedSize(field []byte) int {
	const copies = 3 // the encoder's buffer, which grows, and the answer
	if !utf8.Valid(field) {
		return copies * (len(field) + len(field)/3)
	}
	size := len(field)
	for _, c := range field {
		switch {
		case c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t':
			size++
		case c < ' ':
			size += len(`u0000`)
		}
	}
	return copies * size
}
