package mqtt

import (
	"context"
	"io"
	"math/bits"
	"sync"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

// A read buffer has a size of two to one of these powers, or more for one packet.
const (
	minInputPower = 9
	maxInputPower = 18
)

var inputPools [maxInputPower + 1]sync.Pool // of *[]byte

// input holds the bytes that have been read. Its size follows the traffic, so
// that a busy client's packets share commits and an idle client costs little.
type input struct {
	buf      *[]byte
	from, to int // what has not been cut yet
	frames   int // cut since the last read
	want     int // the size for the next read
	account  budget.Account
}

// cut takes the next frame, or else tells how many more bytes that needs.
func (in *input) cut(limit int) (f packet.Frame, missing int, err error) {
	if in.buf == nil {
		return f, 1, nil
	}
	f, size, err := packet.Cut((*in.buf)[in.from:in.to], limit)
	missing = max(in.from+size-in.to, 0)
	if missing == 0 {
		in.from, in.frames = in.from+size, in.frames+1
	}
	return f, missing, err
}

// fill reads once, over the frames that have been cut. A large packet gets its
// memory as it arrives, and not for what it announces.
func (in *input) fill(r io.Reader, missing int) error {
	var rest []byte
	if in.buf != nil {
		rest = (*in.buf)[in.from:in.to]
		if in.to == len(*in.buf) && in.frames > 1 {
			in.want = 8 * in.to
		}
	}
	if !in.account.Pool.Ample() {
		in.want = min(in.want, budget.Free)
	}
	size := max(min(in.want, 1<<maxInputPower), len(rest)+min(missing, 3*len(rest)+1))
	power := max(bits.Len(uint(size-1)), minInputPower)
	old := in.buf
	if old == nil || len(*old) != 1<<power {
		in.account.Shrink(1 << power)
		if err := in.account.Await(context.Background(), 1<<power); err != nil {
			return packet.QuotaExceeded.Withf("%v", err)
		}
		in.buf = newInput(power)
	}
	in.from, in.to, in.frames = 0, copy(*in.buf, rest), 0
	if old != in.buf {
		recycleInput(old)
	}
	n, err := r.Read((*in.buf)[in.to:])
	in.to, in.want = in.to+n, max(min(2*n, 1<<maxInputPower), in.want/2)
	return err
}

func newInput(power int) *[]byte {
	if power <= maxInputPower {
		if buf, ok := inputPools[power].Get().(*[]byte); ok {
			return buf
		}
	}
	return new(make([]byte, 1<<power))
}

func recycleInput(buf *[]byte) {
	if buf != nil && len(*buf) <= 1<<maxInputPower {
		inputPools[bits.TrailingZeros(uint(len(*buf)))].Put(buf)
	}
}
