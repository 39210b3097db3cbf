package wire

import (
	"encoding/binary"
	"slices"

	"github.com/fanlog/fanlog/api"
)

// Receipts writes a packed batch of receipts. Its count is that of all the
// receipts, and its entries are runs, so those of a whole pull make one entry:
//
//	token  the first receipt
//	uint   how many there are, counting up from it
func (w *Writer) Receipts(receipts []api.Receipt) {
	start := len(w.Buf)
	for rest := receipts; len(rest) > 0; {
		run := 1
		for next := tokenOf(rest[0][:]).next(); run < len(rest) && tokenOf(rest[run][:]) == next; next = next.next() {
			run++
		}
		w.Buf = binary.AppendUvarint(append(w.Buf, rest[0][:]...), uint64(run))
		rest = rest[run:]
	}
	w.endBatch(start, len(receipts))
}

// ParseReceipts reads a packed batch, into buf if that has room.
func ParseReceipts(buf []api.Receipt, packed []byte) ([]api.Receipt, error) {
	u := unpacker{what: "receipts", data: packed}
	receipts := buf[:0]
	for count := u.count(0); len(receipts) < count; {
		receipt, run := u.token(), u.uint()
		if run == 0 || run > uint64(count-len(receipts)) {
			u.malformed("the runs do not add up to the count")
			break
		}
		from := len(receipts)
		receipts = slices.Grow(receipts, int(run))[:from+int(run)]
		for i := from; i < len(receipts); i++ {
			receipt.put(receipts[i][:])
			receipt = receipt.next()
		}
	}
	if err := u.finish(); err != nil {
		return nil, err
	}
	return receipts, nil
}

// ReceiptsFootprint returns the memory that [ParseReceipts] takes.
func ReceiptsFootprint(packed []byte) int {
	u := unpacker{data: packed}
	return u.count(0) * len(api.Receipt{})
}
