package machine

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// MergedOp is the publishes of several clients, of one message each, which share their blocks.
// Its results are those of publishing them in turn, in the form of a [PublishEachOp]'s.
type MergedOp struct {
	PublishOp
	// Requests has that of each message. No two are from one client.
	Requests []dedup.RequestID
}

func (op *MergedOp) code(c *codec.Coder) {
	codec.Nested(c, op.PublishOp.code)
	codec.Slice(c, &op.Requests, func(c *codec.Coder, r *dedup.RequestID) { r.Code(c) })
}

func (op *MergedOp) apply(m *Machine) error {
	isKnown := func(r dedup.RequestID) bool {
		results, err := m.requests.Recall(r, 1)
		return results != nil || err != nil
	}
	if slices.ContainsFunc(op.Requests, isKnown) {
		return op.applySingly(m, StopNever, nil, op.Requests)
	}
	err := op.PublishOp.apply(m)
	if _, refused := errors.AsType[*api.Error](err); refused && m.Damage() == nil {
		return op.applySingly(m, StopNever, err, op.Requests)
	}
	if err != nil {
		return err
	}
	for place, request := range op.Requests {
		m.requests.Remember(request, m.result.Published.Results[place:place+1], m.now)
	}
	return nil
}

// requestsOf returns those whose answers an operation may remember.
func requestsOf(op Op) []dedup.RequestID {
	if merged, ok := op.(*MergedOp); ok {
		return merged.Requests
	}
	if publish := MessagesOf(op); publish != nil {
		return []dedup.RequestID{publish.Request}
	}
	return nil
}
