package shard

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

// TraceParent is the header without which a message has no trace context.
const TraceParent = "traceparent"

// traces remembers whether any delivery has had a trace context, so that those who use none never look for one.
type traces struct {
	// epoch is that of the deliveries that it knows of.
	epoch atomic.Uint64
	seen  atomic.Bool
}

func (t *traces) notePull(epoch queue.Epoch) {
	if t.epoch.Load() != uint64(epoch) {
		t.epoch.Store(uint64(epoch))
	}
}

func (t *traces) noteHeaders(headers api.Headers) {
	if len(headers) > 0 && !t.seen.Load() && slices.ContainsFunc(headers, func(h api.Header) bool { return strings.EqualFold(h.Key, TraceParent) }) {
		t.seen.Store(true)
	}
}

// MayBeTraced reports, without a lock, whether the deliveries of an epoch can have a trace context.
func (s *Shard) MayBeTraced(epoch queue.Epoch) bool {
	return s.traces.seen.Load() || s.traces.epoch.Load() != uint64(epoch)
}
