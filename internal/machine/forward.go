package machine

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// ForwardOp takes messages out of a queue and publishes their copies: both for all of them, or nothing.
// It is stale if one of them is no longer where it was read. That makes a dead letter or a move happen
// exactly once, whoever proposes it and however often.
type ForwardOp struct {
	Queue  queue.ID
	Claims []queue.Claim
	// Publish may be nil for dead letters, which are then discarded.
	Publish *PublishOp
	// Into is the queue that a move fills, and is empty for dead letters.
	Into string
}

func (op *ForwardOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Slice(c, &op.Claims, queue.CodeClaim)
	codeOptional(c, &op.Publish, (*PublishOp).code)
	codec.String(c, &op.Into)
}

func (op *ForwardOp) messages() *PublishOp { return op.Publish }

func (op *ForwardOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil || slices.ContainsFunc(op.Claims, func(c queue.Claim) bool { return !q.Stands(c) }) {
		return ErrStale
	}
	if op.Publish != nil {
		if err := op.checkRoom(q.namespace); err != nil {
			return err
		}
		if err := op.Publish.apply(m); err != nil {
			return err
		}
	}
	q.Forward(op.Claims, op.Into == "")
	m.touch(q)
	return nil
}

// checkRoom keeps a move from making its target drop messages.
func (op *ForwardOp) checkRoom(s *namespaceState) error {
	into, exists := s.queues.Get(op.Into)
	if !exists {
		return nil
	}
	bytes, err := op.Publish.messageBytes()
	if err == nil && !into.Fits(int64(op.Publish.Count), bytes) {
		return api.ErrQueueFull.Withf("queue %q is full, so the other messages stay where they are: consume or purge it, or raise its max_messages or max_bytes", op.Into)
	}
	return err
}

// messageBytes is the size of the messages, as a queue's limit counts it.
func (op *PublishOp) messageBytes() (bytes int64, err error) {
	var r record.Record
	for _, part := range op.Parts {
		if err := part.Decode(); err != nil {
			return 0, err
		}
		for i := range part.Block.Len() {
			part.Block.Record(i, &r)
			bytes += int64(r.Size())
		}
	}
	return bytes, nil
}

// KeepDeadLettersOp leaves dead letters that cannot be sent in their queue, as failed for that cause.
type KeepDeadLettersOp struct {
	Queue  queue.ID
	Claims []queue.Claim
	Cause  string
}

func (op *KeepDeadLettersOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.Slice(c, &op.Claims, queue.CodeClaim)
	codec.String(c, &op.Cause)
}

func (op *KeepDeadLettersOp) apply(m *Machine) error {
	if q := m.named(op.Queue); q != nil {
		for _, c := range op.Claims {
			q.KeepDeadLetter(m.now, c, op.Cause)
		}
		m.touch(q)
	}
	return nil
}

func (q *queueState) errDeadLettersPileUp() error {
	return api.ErrQueueFull.Withf("queue %q is full of dead letters that it could not send, and drops none of those: mend its dead_letter, and move, retry or purge its failed messages", q.name)
}
