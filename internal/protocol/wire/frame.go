package wire

import "bytes"

// ReadFrame returns the next reply as it came, for passing on. It is valid until the next call.
func (r *Reader) ReadFrame() ([]byte, error) {
	if _, err := r.beginFrame(); err != nil {
		return nil, err
	}
	for values := int64(1); values > 0; values-- {
		items, err := r.skipValue()
		if err != nil {
			return nil, err
		}
		if err := r.fits(values - 1 + items); err != nil { // each takes at least a byte
			return nil, err
		}
		values += items
	}
	return r.buf[r.start:r.next], nil
}

// skipValue passes over a value but for its items, and returns how many those are.
func (r *Reader) skipValue() (items int64, _ error) {
	first, text, err := r.header(r.maxFrame)
	if err != nil {
		return 0, err
	}
	kind := Kind(first)
	switch kind {
	case KindNull, KindStatus, KindError, KindInt:
		return 0, nil
	case KindBulk, KindArray, KindMap, KindPush:
	default:
		return 0, malformed("%q starts no reply", first)
	}
	if string(text) == "-1" {
		return 0, nil
	}
	n, err := parseLength(text)
	switch {
	case err != nil:
		return 0, err
	case kind == KindBulk:
		_, err := r.bulk(n)
		return 0, err
	case kind == KindMap:
		return 2 * n, nil
	}
	return n, nil
}

// ParseFrame reads what [Reader.ReadFrame] has returned. The reply's bulk strings point into it.
func ParseFrame(frame []byte) (Reply, error) {
	r := Reader{src: new(bytes.Reader), maxFrame: len(frame), buf: frame, end: len(frame), lent: true}
	return r.readValue(0)
}

// Buffered returns what has arrived behind the last frame. It is valid until the next read.
func (r *Reader) Buffered() []byte { return r.buf[r.next:r.end] }

// Command writes one, as [Reader.ReadCommand] has returned it.
func (w *Writer) Command(words [][]byte) {
	w.Array(len(words))
	for _, word := range words {
		w.Bulk(word)
	}
}
