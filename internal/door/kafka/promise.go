package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

const (
	// A connection is not read while this many replies wait behind those that are
	// being written, or replies to this many bytes of messages.
	maxOwed      = 256
	maxOwedBytes = 16 << 20
)

// promise is a reply that waits for proposals.
type promise struct {
	proposals []*broker.Pending
	// bytes is about what they hold in memory.
	bytes int
	// keep waits for them and returns the reply, or nil if there is to be none.
	keep func() kmsg.Response

	correlation uint32
}

func (p *promise) Ready() bool {
	return !slices.ContainsFunc(p.proposals, func(p *broker.Pending) bool { return !p.Ready() })
}

func (p *promise) Keep(w *wire.Writer) {
	if response := p.keep(); response != nil {
		w.Buf = appendReply(w.Buf, p.correlation, response)
	}
}

// post has a reply written once it is known. It blocks while too much is owed.
func (c *conn) post(p *promise) {
	b := outbox.NewBatch()
	b.Reserve(p, max(p.bytes, maxOwedBytes/maxOwed))
	c.out.Post(b)
	if p.bytes > 2*maxOwedBytes {
		c.out.Drain()
	}
}
