package broker

import (
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/record"
)

// Batch is messages for one partition, which get consecutive offsets.
type Batch struct {
	Topic     string
	Partition int
	// Messages have the created topic as theirs, or one under it.
	Messages []api.Message
	// NullHeaders has an entry, by place, for each message that has any.
	NullHeaders map[int]record.NullHeaders
	// Sequence is nil unless the producer is idempotent.
	Sequence *Sequence
}

// Append is Publish for a client that has chosen the partition, and so is refused
// if there is none. It sets the messages' Partition. Only the first of its results
// is sure to be there: a repeat has no other, and in that one just the place.
// A message that is past a limit is an [api.ErrInvalid], unless it is alone and too large.
func (s *Session) Append(ctx context.Context, namespace string, b Batch) *Pending {
	g := s.Namespace(namespace)
	op, err := g.planAppend(ctx, b)
	if err != nil {
		return &Pending{err: s.b.ConfirmRefusal(err)}
	}
	pending := s.b.proposePublish(ctx, op, op.publishOp, s)
	pending.who = g.who
	return pending
}

func (g Guard) planAppend(ctx context.Context, b Batch) (*appendOp, error) {
	if err := g.MayPublish(b.Messages...); err != nil {
		return nil, err
	}
	if len(b.Messages) == 0 {
		return nil, api.ErrInvalid.Withf("the batch has no messages: give it at least one")
	}
	for i := range b.Messages {
		m := &b.Messages[i]
		if rest, ok := strings.CutPrefix(m.Topic, b.Topic); !ok || (rest != "" && rest[0] != '/') || m.Queue != "" {
			return nil, inBatch(api.ErrInvalid.Withf("topic %.256q is not stored in %.256q: publish it there", m.Topic, b.Topic), i, len(b.Messages))
		}
		m.Partition = &b.Partition
	}
	err := g.n.lookup(g.n.b.Provisional(ctx), func(s *space) error {
		_, err := s.partitioned(b.Topic, b.Partition)
		return err
	})
	if err != nil {
		return nil, err
	}
	d, err := g.n.draft(ctx, b.Messages)
	if errors.Is(err, api.ErrTooLarge) && !g.n.b.isOversizedBatch(b.Messages) {
		return nil, api.ErrInvalid.Withf("%v", err)
	}
	if err != nil {
		return nil, err
	}
	d.nullHeaders = b.NullHeaders
	op := &appendOp{}
	if op.publishOp, err = d.encode(Producer{}); b.Sequence != nil {
		op.sequenced, op.sequence, op.user = true, *b.Sequence, g.n.user
	}
	return op, err
}

// isOversizedBatch reports whether a batch that is past a limit can be called too large. Kafka's
// clients answer that by splitting a batch of several, and sending the parts. So if one of several
// messages is at fault, they would send it with the same neighbours for ever.
func (b *Broker) isOversizedBatch(messages []api.Message) bool {
	if len(messages) == 1 {
		return max(len(messages[0].Key), len(messages[0].Value)) > b.options.Limits.ValueBytes
	}
	for i := range messages {
		if _, err := b.checkMessages(messages[i : i+1]); err != nil {
			return false
		}
	}
	return true
}

// appendOp is a publish with one part, which must go to that very partition.
type appendOp struct {
	*publishOp
	sequenced bool
	sequence  Sequence
	user      string
}

func blankAppend() operation { return &appendOp{publishOp: &publishOp{}} }

func (*appendOp) kind() opKind { return opAppend }

func (op *appendOp) code(c *codec.Coder) {
	codec.Nested(c, op.publishOp.code)
	codec.Bool(c, &op.sequenced)
	op.sequence.code(c)
	codec.String(c, &op.user)
}

func (op *appendOp) apply(m *machine) error {
	p := &op.parts[0]
	if m.readable(p.source) == nil {
		return api.ErrNotFound.Withf("the topic was deleted during the call")
	}
	if !op.sequenced {
		return op.publishOp.apply(m)
	}
	key := laneKey(op.sequence.Producer, op.user, m.topics[p.source.Log], p.source.Partition)
	l := m.lane(key)
	offset, repeat, err := l.admit(op.sequence, op.count, m.now)
	if err != nil {
		return err
	}
	if repeat {
		op.results = []api.PublishResult{{Stored: true, Duplicate: true, Partition: int(p.source.Partition), Offset: int64(offset)}}
		return nil
	}
	p.origin = op.sequence
	if err := op.publishOp.apply(m); err != nil {
		return err
	}
	m.advanceLane(key, l, op.sequence, op.count, p.block.Base)
	return nil
}
