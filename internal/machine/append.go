package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// AppendOp is a publish whose parts must all go to the very partition that they name.
type AppendOp struct {
	PublishOp
	// Sequenced reports an idempotent producer, which belongs to User.
	Sequenced bool
	Sequence  dedup.Sequence
	User      string
}

func (op *AppendOp) code(c *codec.Coder) {
	codec.Nested(c, op.PublishOp.code)
	codec.Bool(c, &op.Sequenced)
	op.Sequence.Code(c)
	codec.String(c, &op.User)
}

func (op *AppendOp) apply(m *Machine) error {
	source := op.Parts[0].Source
	partition := m.readable(source)
	if partition == nil {
		return api.ErrNotFound.Withf("the topic was deleted during the call")
	}
	if !op.Sequenced {
		return op.PublishOp.apply(m)
	}
	t := m.topics[source.Log]
	at := dedup.Partition{User: op.User, Namespace: t.namespace.name, Topic: t.name, Index: source.Partition}
	offset, repeat, err := m.producers.Admit(at, op.Sequence, op.Count, m.now)
	if err != nil {
		return err
	}
	if repeat {
		m.result.Published = &Published{Results: []api.PublishResult{{Stored: true, Duplicate: true, Partition: int(source.Partition), Offset: int64(offset)}}}
		return nil
	}
	published, err := m.publish(&op.PublishOp, op.Sequence)
	if err != nil {
		return err
	}
	m.producers.Advance(at, op.Sequence, op.Count, published.publication.parts[0].Block.Base, m.now)
	m.result.Published = published
	return nil
}

// ProducerIDOp numbers a new Kafka producer. Its result is the number.
type ProducerIDOp struct{}

func (*ProducerIDOp) code(*codec.Coder) {}

func (*ProducerIDOp) apply(m *Machine) error {
	m.serial++
	serial := m.serial
	if m.slice.IsWide() { // a producer takes its number from one slice to all
		serial = serial*slice.MaxWidth + uint64(m.slice.Index)
	}
	m.result.Number = int64(dedup.NewProducerID(m.now, serial))
	return nil
}
