package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
)

// traceHeaders are those of W3C's trace context, with the one that it cannot do without first.
var traceHeaders = []string{shard.TraceParent, "tracestate"}

// maxTracedReceipts bounds the deliveries whose trace contexts are compared.
const maxTracedReceipts = 1024

// carryTrace gives the messages that have no trace context that of the deliveries which they
// complete, if those all have the same. Epoch is that of one of them. It leaves the caller's messages as they are.
func (q queueHandle) carryTrace(ctx context.Context, receipts []api.Receipt, epoch queue.Epoch, messages []api.Message) []api.Message {
	lacksOne := func(m api.Message) bool { return traceOf(m.Headers) == nil }
	if !q.b.shard.MayBeTraced(epoch) || len(receipts) > maxTracedReceipts || !slices.ContainsFunc(messages, lacksOne) {
		return messages
	}
	trace := q.sharedTrace(ctx, receipts[:1]) // which for most spares a look at the others
	if trace != nil && len(receipts) > 1 {
		trace = q.sharedTrace(ctx, receipts)
	}
	if trace == nil {
		return messages
	}
	messages = slices.Clone(messages)
	for i := range messages {
		if lacksOne(messages[i]) {
			messages[i].Headers = withHeaders(messages[i].Headers, trace)
		}
	}
	return messages
}

// sharedTrace returns nil unless all of the deliveries are still leased, and have the same.
func (q queueHandle) sharedTrace(ctx context.Context, receipts []api.Receipt) (trace api.Headers) {
	var refs []queue.Ref
	err := q.view(q.b.shard.Provisional(ctx), func(v shard.View, n machine.Namespace) error {
		found, err := n.Queue(q.name)
		if err == nil {
			refs = v.Of(found).LeasedRefs(queue.Ranges(receipts))
		}
		return err
	})
	if err != nil {
		return nil
	}
	reader := q.b.shard.Reader()
	for i, ref := range refs {
		block, index, err := reader.Find(ref)
		if err != nil {
			return nil
		}
		var r api.Record
		block.Export(index, ref.Source, &r)
		own := traceOf(r.Headers)
		if own == nil || (i > 0 && !slices.Equal(own, trace)) {
			return nil
		}
		trace = own
	}
	return trace
}

// traceOf returns the headers of a message's trace context, or nil if it has none.
func traceOf(headers api.Headers) (trace api.Headers) {
	for _, name := range traceHeaders {
		i := slices.IndexFunc(headers, func(h api.Header) bool { return strings.EqualFold(h.Key, name) })
		if i < 0 {
			break
		}
		trace = append(trace, headers[i])
	}
	return trace
}
