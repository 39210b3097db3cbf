package resp

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// answer writes the reply to a proposal that succeeded.
type answer func(*wire.Writer, []api.PublishResult)

// promise is the reply to a proposal.
type promise struct {
	*broker.Pending
	ctx   context.Context
	write answer
}

func (p promise) Keep(w *wire.Writer) {
	if results, err := p.Wait(p.ctx); err != nil {
		writeError(w, err)
	} else {
		p.write(w, results)
	}
}
