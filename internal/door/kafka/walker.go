package kafka

import (
	"encoding/binary"

	"github.com/fanlog/fanlog/api"
)

// maxItems bounds the topics, partitions and tagged fields that are walked.
const maxItems = 1 << 16

// checkProduce looks ahead over a produce, before kmsg decodes it. Its frame may be
// large, and kmsg would make a struct of every few bytes in one that had no records.
func (w *walker) checkProduce(version int16) {
	body := w.rest
	if version >= 3 {
		w.skip(w.length(2)) // transactional id
	}
	w.skip(2 + 4) // acks, timeout
	w.list(w.length(4), func() {
		w.skip(w.length(2)) // topic
		w.list(w.length(4), func() {
			w.skip(4)           // partition
			w.skip(w.length(4)) // records
			w.tags()
		})
		w.tags()
	})
	w.tags()
	w.rest = body
}

// walker passes over the fields of a request. After an error it finds only zeros.
type walker struct {
	rest     []byte
	flexible bool
	items    int64
	err      error
}

func (w *walker) fail(err error) {
	w.rest = nil
	if w.err == nil {
		w.err = err
	}
}

func (w *walker) skip(n int64) {
	if n > int64(len(w.rest)) {
		w.fail(errMalformed)
		return
	}
	w.rest = w.rest[n:]
}

func (w *walker) uvarint() int64 {
	n, size := binary.Uvarint(w.rest)
	if size <= 0 || n >= 1<<31 {
		w.fail(errMalformed)
		return 0
	}
	w.rest = w.rest[size:]
	return int64(n)
}

// length reads one that has so many bytes, unless the version is flexible. Null is 0.
func (w *walker) length(bytes int64) int64 {
	if w.flexible {
		return max(w.uvarint()-1, 0)
	}
	at := w.rest
	w.skip(bytes)
	switch {
	case w.err != nil:
		return 0
	case bytes == 2:
		return max(int64(int16(binary.BigEndian.Uint16(at))), 0)
	}
	return max(int64(int32(binary.BigEndian.Uint32(at))), 0)
}

func (w *walker) list(count int64, item func()) {
	w.items += count
	if w.items > maxItems {
		w.fail(api.ErrTooLarge.Withf("a request has more than %d topics, partitions and tagged fields: send fewer at once", maxItems))
	}
	for ; count > 0 && w.err == nil; count-- {
		item()
	}
}

func (w *walker) tags() {
	if w.flexible {
		w.list(w.uvarint(), func() {
			w.uvarint()
			w.skip(w.uvarint())
		})
	}
}
