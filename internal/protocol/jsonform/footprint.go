package jsonform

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
	if !travelsAsText(field) {
		return copies * (len(field) + len(field)/3)
	}
	return copies * escapedSize(field)
}
