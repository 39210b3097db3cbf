package resp

import (
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// scratch is the room into which one command unpacks its batches. It is pooled,
// so that busy connections allocate none and idle ones hold none.
type scratch struct {
	messages []api.Message
	receipts []api.Receipt
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) recycle() {
	if cap(s.messages) <= api.MaxPull && cap(s.receipts) <= 2*api.MaxPull {
		clear(s.messages) // they point into a connection's buffer
		s.messages, s.receipts = s.messages[:0], s.receipts[:0]
		scratches.Put(s)
	}
}

// weight is about what a proposal of the batches holds, beyond their packed bytes.
func (s *scratch) weight() int { return 128*len(s.messages) + 32*len(s.receipts) }

// messages reads a packed batch into s, and returns its size.
func (a *arguments) messages(s *scratch) int {
	packed := a.bytes()
	messages, err := wire.ParseMessages(s.messages, packed)
	s.messages = messages
	a.check(err)
	return len(packed)
}

// receipts reads a packed batch into s.
func (a *arguments) receipts(s *scratch) {
	receipts, err := wire.ParseReceipts(s.receipts, a.bytes())
	s.receipts = receipts
	a.check(err)
}
