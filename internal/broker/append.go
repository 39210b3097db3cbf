package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Batch is messages for one partition, which get consecutive offsets. Its door holds it to the
// topic's bounds on size and timestamps, since only that knows its size as it was sent.
type Batch struct {
	Topic     string
	Partition int
	// Messages have the created topic as theirs, or one under it.
	Messages []api.Message
	// Sequence is nil unless the producer is idempotent.
	Sequence *dedup.Sequence
}

// Append is Publish for a client that has chosen the partition, and so is refused
// if there is none. It sets the messages' Partition. Only the first of its results
// is sure to be there: a repeat has no other, and in that one just the place.
// A message that is past a limit is an [api.ErrInvalid], unless it is alone and too large.
func (s *Session) Append(ctx context.Context, namespace string, b Batch) *Pending {
	g, request := s.Namespace(namespace), budget.From(ctx)
	defer request.ResetTo(request.Charged())
	op, d, err := g.planAppend(ctx, b)
	if err != nil {
		return &Pending{err: s.b.shard.ConfirmRefusal(err)}
	}
	g.n.countForDoor(s, len(b.Messages))
	pending := g.proposeWithinQuota(ctx, d, op, s)
	pending.who = g.who
	return pending
}

func (g Guard) planAppend(ctx context.Context, b Batch) (_ *machine.AppendOp, _ *preparedPublish, _ error) {
	if err := g.MayPublish(b.Messages...); err != nil {
		return nil, nil, err
	}
	if len(b.Messages) == 0 {
		return nil, nil, api.ErrInvalid.Withf("the batch has no messages: give it at least one")
	}
	for i := range b.Messages {
		m := &b.Messages[i]
		if rest, ok := strings.CutPrefix(m.Topic, b.Topic); !ok || (rest != "" && rest[0] != '/') || m.Queue != "" {
			return nil, nil, machine.InBatch(api.ErrInvalid.Withf("topic %.256q is not stored in %.256q: publish it there", m.Topic, b.Topic), i, len(b.Messages))
		}
		m.Partition = &b.Partition
	}
	err := g.n.lookup(g.n.b.shard.Provisional(ctx), func(s machine.Namespace) error {
		_, err := s.Partitioned(b.Topic, b.Partition)
		return cmp.Or(err, g.n.b.checkOwnPartition(b.Topic, b.Partition))
	})
	if err != nil {
		return nil, nil, err
	}
	d := preparedPublish{namespace: g.n, messages: b.Messages, admitted: true}
	err = d.prepare(ctx)
	if errors.Is(err, api.ErrTooLarge) && !g.n.b.isOversizedBatch(b.Messages) {
		return nil, nil, api.ErrInvalid.Withf("%v", err)
	}
	if err != nil {
		return nil, nil, err
	}
	// Format 1 would stamp each block with the batch's first sequence number.
	d.whole = g.n.b.shard.Format() == format.V1
	publish, err := d.encode(ctx, RequestID{})
	if err != nil {
		return nil, nil, err
	}
	op := &machine.AppendOp{PublishOp: *publish}
	if b.Sequence != nil {
		op.Sequenced, op.Sequence, op.User = true, *b.Sequence, g.n.user
	}
	return op, &d, nil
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

// NewProducerID returns a number for [dedup.Sequence] that is never given out again.
func (g Guard) NewProducerID(ctx context.Context) (uint64, error) {
	if err := g.MayEnter(); err != nil {
		return 0, err
	}
	result, err := g.n.b.shard.Ask(ctx, &machine.ProducerIDOp{})
	if err != nil {
		return 0, err
	}
	return uint64(result.Number), nil
}
