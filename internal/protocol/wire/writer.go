package wire

import (
	"encoding/binary"
	"slices"
	"strconv"
)

// Writer appends frames to a buffer. Its zero value writes RESP2.
type Writer struct {
	Buf   []byte
	RESP3 bool
}

// Status writes a line of the program's own, such as "OK".
func (w *Writer) Status(text string) {
	w.Buf = append(append(append(w.Buf, byte(KindStatus)), text...), '\r', '\n')
}

// Int writes an integer.
func (w *Writer) Int(n int64) { w.Buf = appendHeader(w.Buf, KindInt, n) }

// Bulk writes any bytes.
func (w *Writer) Bulk(b []byte) { w.Buf = appendBulk(w.Buf, b) }

// String writes any text, as a bulk string.
func (w *Writer) String(s string) { w.Buf = appendBulk(w.Buf, s) }

// Strings writes an array of bulk strings.
func (w *Writer) Strings(list ...string) {
	w.Array(len(list))
	for _, s := range list {
		w.String(s)
	}
}

// Decimal writes a number as a bulk string, which is how commands carry them.
func (w *Writer) Decimal(n uint64) {
	var digits [20]byte
	w.Bulk(strconv.AppendUint(digits[:0], n, 10))
}

// Null writes the absence of a value.
func (w *Writer) Null() {
	if w.RESP3 {
		w.Buf = append(w.Buf, "_\r\n"...)
	} else {
		w.Buf = append(w.Buf, "$-1\r\n"...)
	}
}

// Array announces n values.
func (w *Writer) Array(n int) { w.Buf = appendHeader(w.Buf, KindArray, int64(n)) }

// Map announces n keys, each followed by its value. RESP2 gets a flat array.
func (w *Writer) Map(n int) {
	if w.RESP3 {
		w.Buf = appendHeader(w.Buf, KindMap, int64(n))
	} else {
		w.Array(2 * n)
	}
}

// Push announces n values that answer no command. RESP2 gets an array.
func (w *Writer) Push(n int) {
	if w.RESP3 {
		w.Buf = appendHeader(w.Buf, KindPush, int64(n))
	} else {
		w.Array(n)
	}
}

// endBatch makes a bulk string of a count and the entries written since start.
// Neither number is known sooner, and moving the entries up costs less than
// measuring them first.
func (w *Writer) endBatch(start, count int) {
	var counted [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(counted[:], uint64(count))
	var room [48]byte
	head := appendHeader(room[:0], KindBulk, int64(n+len(w.Buf)-start))
	w.Buf = append(slices.Insert(w.Buf, start, append(head, counted[:n]...)...), '\r', '\n')
}

func appendHeader(b []byte, kind Kind, n int64) []byte {
	return append(strconv.AppendInt(append(b, byte(kind)), n, 10), '\r', '\n')
}

func appendBulk[T string | []byte](b []byte, body T) []byte {
	return append(append(appendHeader(b, KindBulk, int64(len(body))), body...), '\r', '\n')
}
