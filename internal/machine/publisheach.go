package machine

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// PublishEachOp is a publish that, if it is refused as a whole, is applied a message at a
// time. Doing so here keeps its messages ahead of later proposals.
type PublishEachOp struct{ PublishOp }

func (op *PublishEachOp) apply(m *Machine) error { return op.applyEach(m, StopNever) }

// PipelineOp is a [PublishEachOp] with a rule for stopping.
type PipelineOp struct {
	PublishOp
	Stop StopRule
}

func (op *PipelineOp) code(c *codec.Coder) {
	codec.Nested(c, op.PublishOp.code)
	codec.Uint(c, &op.Stop)
}

func (op *PipelineOp) apply(m *Machine) error { return op.applyEach(m, op.Stop) }

// StopRule says which refusals close a client's connection. Nothing that it has sent
// after such a message is published, since it will send all of them again, in order.
// Its values are stored.
type StopRule uint8

// The rules.
const (
	StopNever StopRule = iota
	StopAtQoS0
	StopAlways
)

// StopsAt reports whether the refusal of such a message stops the rest.
func (r StopRule) StopsAt(e api.Envelope) bool {
	return r == StopAlways || (r == StopAtQoS0 && envelope.QoS(e) == 0)
}

// ErrStopped refuses the rest.
var ErrStopped = api.ErrUnavailable.Withf("the message was not published, since one before it was refused: send both again")

func (op *PublishOp) applyEach(m *Machine, stop StopRule) error {
	err := op.apply(m)
	if _, refused := errors.AsType[*api.Error](err); !refused || m.Damage() != nil {
		return err
	}
	return op.applySingly(m, stop, err, nil)
}

// applySingly publishes a message at a time, each with its own request if there are any.
func (op *PublishOp) applySingly(m *Machine, stop StopRule, refusal error, requests []dedup.RequestID) error {
	singles, envelopes, fault := m.split(op)
	if fault != nil {
		return fault
	}
	for place, request := range requests {
		singles[place].Request = request
	}
	all := &Published{
		Results: UnstoredResults(op.Count), Refusal: refusal,
		Refusals: slices.Repeat([]error{ErrStopped}, op.Count), singles: make([]*Published, op.Count),
	}
	m.result.Published = all
	for place, single := range singles {
		all.singles[place], all.Refusals[place] = m.publish(single, dedup.Sequence{})
		if all.Refusals[place] == nil {
			all.Results[place] = all.singles[place].Results[0]
			for _, posted := range all.singles[place].Posted {
				all.Posted = append(all.Posted, Posted{posted.To, posted.Seq, []int{place}})
			}
		} else if stop.StopsAt(envelopes[place]) {
			break
		}
	}
	return nil
}

// split makes an operation of each message.
func (m *Machine) split(op *PublishOp) ([]*PublishOp, []api.Envelope, error) {
	singles, envelopes := make([]*PublishOp, op.Count), make([]api.Envelope, op.Count)
	var builder record.Builder
	var r record.Record
	for _, p := range op.Parts {
		if err := p.Decode(); err != nil {
			return nil, nil, err
		}
		for i := range p.Block.Len() {
			m.advance(1)
			p.Block.Record(i, &r)
			envelopes[r.Place], r.Place = r.Envelope, 0
			builder.Start(nil)
			builder.Add(&r)
			singles[p.Block.Place(i)] = &PublishOp{
				Namespace: op.Namespace, Count: 1, DedupWindow: op.DedupWindow, Ahead: op.Ahead, Retains: op.Retains,
				Parts: []Part{{Source: p.Source, Body: builder.Finish(api.CompressionNone)}},
			}
		}
	}
	for _, place := range op.Required {
		singles[place].Required = []int{0}
	}
	return singles, envelopes, nil
}
