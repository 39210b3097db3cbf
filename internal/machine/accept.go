package machine

import (
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// AcceptOp carries out a [Letter] of another slice. It is stale unless it follows on from the last one.
// Each message that is refused goes on to the first slice, in a letter that says why.
type AcceptOp struct {
	From       int
	After, Seq uint64
	// Follows is the letter's.
	Follows uint64
	// Definition is the letter's. With a Failure, it makes [api.UndeliveredQueue] unless that exists.
	Definition Op
	Publish    *PublishOp
	// Failure fails the messages of Publish, which are for that queue.
	Failure string
	// Refused are letters of the messages that did not get as far as Publish.
	Refused []Letter
}

func (op *AcceptOp) code(c *codec.Coder) {
	codec.Int(c, &op.From)
	codec.Uint(c, &op.After)
	codec.Uint(c, &op.Seq)
	defines := op.Definition != nil
	codec.Bool(c, &defines)
	if defines {
		codeOp(c, &op.Definition)
	}
	codeOptional(c, &op.Publish, (*PublishOp).code)
	codec.String(c, &op.Failure)
	codec.Slice(c, &op.Refused, func(c *codec.Coder, l *Letter) { codec.Nested(c, l.code) })
	codec.Uint(c, &op.Follows)
}

func (op *AcceptOp) messages() *PublishOp { return op.Publish }

func acceptedKey(from int) state.Key { return state.Meta.Key().Text("accepted").Uint64(uint64(from)) }

// Accepted returns the number of a slice's last letter that this one has carried out.
func (v View) Accepted(from int) (seq uint64) {
	v.m.state.Load(acceptedKey(from), func(c *codec.Coder) { codec.Uint(c, &seq) })
	return seq
}

func (op *AcceptOp) apply(m *Machine) (err error) {
	if m.View().Accepted(op.From) != op.After || op.Seq <= op.After {
		return ErrStale
	}
	if err := m.Catalog().CheckAligned(); err != nil {
		return err
	}
	switch {
	case op.Failure != "":
		err = op.keepAsFailed(m)
	case op.Definition != nil:
		err = op.define(m)
	case op.Publish != nil:
		err = op.publish(m)
	}
	if err != nil {
		return err
	}
	for _, letter := range op.Refused {
		m.postRefused(letter)
	}
	m.state.Save(acceptedKey(op.From), func(c *codec.Coder) { codec.Uint(c, &op.Seq) })
	return nil
}

func (op *AcceptOp) publish(m *Machine) error {
	if err := op.Publish.applyEach(m, StopNever); err != nil || m.result.Published.Refusals == nil {
		return err
	}
	singles, _, _ := m.split(op.Publish) // as applyEach has just done
	for place, refusal := range m.result.Published.Refusals {
		if refusal != nil {
			m.postRefused(Letter{Body: singles[place].Parts[0].Body, Failure: refusal.Error()})
		}
	}
	return nil
}

func (m *Machine) postRefused(letter Letter) {
	letter.Seq, letter.Failure = m.nextLetter(), queue.ClipNote(letter.Failure)
	m.post(0, &letter)
}

// keepAsFailed may leave the queue behind if it is refused. The letter then comes again.
func (op *AcceptOp) keepAsFailed(m *Machine) error {
	if err := m.apply(op.Definition); err != nil && !errors.Is(err, api.ErrExists) {
		return err
	}
	if err := op.Publish.apply(m); err != nil {
		return err
	}
	q, err := m.namespace(op.Publish.Namespace.Name).queue(api.UndeliveredQueue)
	if err != nil {
		return err
	}
	_, source, offset := record.SplitID(m.result.Published.Results[0].ID)
	sweep := queue.Sweep{Action: queue.FailNow, States: queue.States(api.StatePending), Refs: []queue.Ref{{Source: source, Offset: offset}}, Error: op.Failure}
	for !sweep.Done() {
		q.Step(m.now, &sweep)
	}
	return nil
}
