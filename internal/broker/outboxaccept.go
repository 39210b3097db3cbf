package broker

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// mail is the first letters in one slice's outbox for another.
type mail struct {
	From, To int
	Letters  []machine.Letter
}

type mailReceipt struct {
	// Through is the last letter that has been accepted, now or before.
	Through uint64
	// Results has those of the letters with messages that were accepted now.
	Results map[uint64]remoteResults
}

// callAccept is declared in init, since accepting a letter can send another.
var callAccept remoteCall[mail, mailReceipt]

func init() { callAccept = declareCall("accept", acceptMail) }

// acceptMail proposes all letters before it waits for any. It fails only if it gets no further.
func acceptMail(ctx context.Context, g Guard, m mail) (receipt mailReceipt, err error) {
	b := g.n.b
	if !g.IsWide() || b.Slice().Index != m.To {
		return receipt, api.ErrUnavailable.Withf("another shard's outbox has sent shard %d changes that are not meant for it", b.ID())
	}
	defer b.attendToDoubt()
	err = b.shard.Read(b.shard.Provisional(ctx), func(v shard.View) error {
		receipt.Through = v.Accepted(m.From)
		return v.CheckAligned()
	})
	var accepting []acceptance
	for after := receipt.Through; err == nil && len(m.Letters) > 0; m.Letters = m.Letters[1:] {
		if letter := &m.Letters[0]; letter.Seq > after {
			a := acceptance{namespace: g.n, op: &machine.AcceptOp{From: m.From, After: after, Seq: letter.Seq, Follows: letter.Follows}}
			a.propose(ctx, letter)
			accepting, after, err = append(accepting, a), letter.Seq, a.pending.err
		}
	}
	receipt.Results = map[uint64]remoteResults{}
	for i, a := range accepting {
		results, failure := a.wait(ctx)
		if failure != nil && i > 0 {
			return receipt, nil
		}
		if failure != nil {
			return receipt, failure
		}
		receipt.Through, receipt.Results[a.op.Seq] = a.op.Seq, results
	}
	return receipt, err
}

// acceptance is one letter on its way in.
type acceptance struct {
	namespace
	op      *machine.AcceptOp
	pending *Pending
	// taken tells, for each of the letter's messages, whether it is in the operation's publish.
	taken []bool
}

func (a *acceptance) propose(ctx context.Context, letter *machine.Letter) {
	if len(letter.Definition) > 0 {
		a.pending = &Pending{err: a.define(ctx, letter.Definition)}
		return
	}
	d, err := a.prepareLetter(ctx, letter)
	if err == nil && len(d.messages) > 0 {
		a.op.Publish, err = d.encode(ctx, RequestID{})
	}
	switch {
	case err != nil:
		a.pending = &Pending{err: err}
	case a.op.Publish == nil:
		a.pending = Proposed(a.b.shard.Propose(a.op))
	default:
		a.pending = a.b.proposeBy(ctx, (*shard.Shard).ProposeMessages, a.op, d.visits, nil)
	}
}

// define waits, since the next letter's messages are placed by it.
func (a *acceptance) define(ctx context.Context, definition []byte) (err error) {
	a.op.Definition, err = machine.DecodeDefinition(definition)
	if err != nil {
		return err
	}
	if create, ok := a.op.Definition.(*machine.CreateQueueOp); ok && create.Since != 0 {
		return a.b.shard.CreateWithHistory(ctx, create, a.op, create.Since)
	}
	result, err := a.b.shard.Ask(ctx, a.op)
	if deletion, ok := a.op.Definition.(*machine.DeleteTopicOp); ok && err == nil && result.Unheeded == nil && !deletion.Spare {
		a.b.awaitDropped(ctx, result.Topic)
	}
	if err == nil && result.Unheeded != nil {
		a.b.options.Logger.Error("a definition of the namespace's first shard does not fit those of this one", "error", result.Unheeded)
	}
	return err
}

// prepareLetter leaves out the messages that can be told now to be refused, and has them sent on as such.
func (a *acceptance) prepareLetter(ctx context.Context, letter *machine.Letter) (*preparedPublish, error) {
	block, err := record.NewBlock(record.Stamp{}, letter.Body)
	if err != nil {
		return nil, err
	}
	all := make([]outgoing, block.Len())
	for i := range all {
		all[i] = messageOfLetter(block, i, letter)
	}
	if letter.Failure != "" {
		return a.prepareUndelivered(ctx, all[0], letter.Failure)
	}
	a.taken = slices.Repeat([]bool{true}, len(all))
	d, err := a.prepareCopies(ctx, all)
	if !isRefusal(err) {
		return d, err
	}
	var fit []outgoing
	for i := range all {
		switch _, err := a.prepareCopies(ctx, all[i:i+1]); {
		case isRefusal(err):
			a.taken[i], a.op.Refused = false, append(a.op.Refused, machine.Letter{Body: bodyOfOne(block, i), Failure: err.Error()})
		case err != nil:
			return nil, err
		default:
			fit = append(fit, all[i])
		}
	}
	return a.prepareCopies(ctx, fit)
}

func (a *acceptance) prepareCopies(ctx context.Context, copies []outgoing) (*preparedPublish, error) {
	d := &preparedPublish{namespace: a.namespace, admitted: true, arrived: true}
	for _, c := range copies {
		d.add(c)
	}
	if len(copies) == 0 {
		return d, nil
	}
	return d, d.placeCopies(ctx)
}

// prepareUndelivered is for the first slice, which can make the queue for all.
func (a *acceptance) prepareUndelivered(ctx context.Context, c outgoing, failure string) (*preparedPublish, error) {
	create, err := queueHandle{a.namespace, api.UndeliveredQueue}.plan(api.QueueConfig{
		Kind: api.KindQueue, Access: api.AccessShared, Order: api.OrderNone, Overflow: api.OverflowReject,
		MaxMessages: api.None, MaxBytes: api.None, TTL: api.None, ExpiresAfter: api.None,
	})
	if err != nil {
		return nil, err
	}
	a.op.Definition, a.op.Failure = create, failure
	m := &c.message
	if m.Queue != "" {
		m.Headers = withHeaders(m.Headers, api.Headers{{Key: api.HeaderUndeliveredTo, Value: m.Queue}})
	}
	c.message = api.Message{
		Topic: m.Topic, Queue: api.UndeliveredQueue, Key: m.Key, Value: m.Value, Headers: m.Headers, From: m.From,
		ReplyTo: m.ReplyTo, CorrelationID: m.CorrelationID, Timestamp: m.Timestamp, Priority: m.Priority, Envelope: m.Envelope,
	}
	return a.prepareCopies(ctx, []outgoing{c})
}

// messageOfLetter returns a message as it was published.
func messageOfLetter(block *record.Block, index int, letter *machine.Letter) outgoing {
	var r record.Record
	block.Record(index, &r)
	m := api.Message{
		Topic: r.Topic, Queue: r.Queue, Key: r.Key, Value: r.Value, Headers: r.Headers, From: r.From, ReplyTo: r.ReplyTo, CorrelationID: r.CorrelationID,
		Timestamp: r.Timestamp.Time(), DeliverAt: r.DeliverAt.Time(), DeliverAfter: r.DeliverAfter, TTL: r.TTL, Priority: int(r.Priority),
		DedupID: r.DedupID, RequireStored: slices.Contains(letter.Required, index), Envelope: r.Envelope, Partition: &letter.Partition,
	}
	if r.NullHeaders != "" {
		m.Envelope = envelope.NewKafka([]byte(r.NullHeaders))
	}
	return outgoing{message: m, user: r.User, deadIn: r.DeadIn}
}

func bodyOfOne(block *record.Block, index int) []byte {
	var r record.Record
	var builder record.Builder
	block.Record(index, &r)
	r.Place = 0
	builder.Add(&r)
	return builder.AppendBody(nil, api.CompressionNone)
}

// wait returns the results of the letter's messages. One that is refused is not stored, although it is kept as undelivered.
func (a *acceptance) wait(ctx context.Context) ([]api.PublishResult, error) {
	own, err := a.pending.Wait(ctx)
	if machine.IsStale(err) {
		err = api.ErrUnavailable.Withf("another shard's outbox has sent the same changes twice at once")
	}
	if err != nil {
		return nil, err
	}
	results, place := machine.UnstoredResults(len(a.taken)), 0
	for i, taken := range a.taken {
		if taken && a.pending.refusalOf(place) == nil {
			results[i] = own[place]
		}
		if taken {
			place++
		}
	}
	return results, nil
}
