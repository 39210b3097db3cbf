package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Partition is one partition of a created topic, for a door that encodes straight
// from its blocks. Access is judged when it is opened, so it is not for keeping.
type Partition struct {
	topic machine.Topic
	log   shard.Log
	shard *shard.Shard
}

// Partition opens a partition, for a client that may read the whole log.
func (g Guard) Partition(ctx context.Context, topic string, index int) (Partition, error) {
	if err := g.MayReadLog(topic); err != nil {
		return Partition{}, err
	}
	return g.topic(topic).partition(ctx, index)
}

func (h topicHandle) partition(ctx context.Context, index int) (Partition, error) {
	t, err := fromCatalog(ctx, h.namespace, func(s machine.Namespace) (machine.Topic, error) { return s.Partitioned(h.name, index) })
	if err := cmp.Or(err, h.b.checkOwnPartition(h.name, index)); err != nil {
		return Partition{}, err
	}
	p := h.b.shard.Partition(t.Source(index))
	if p == nil {
		return Partition{}, machine.NoTopic(h.name)
	}
	return Partition{t, h.b.shard.Log(p), h.b.shard}, nil
}

// Range returns the offsets that can be read now.
func (p Partition) Range() api.OffsetRange { return offsetRange(p.log.Partition) }

// Block returns the block with the first record at an offset or after it, or nil if there is none.
func (p Partition) Block(offset int64) (*record.Block, error) {
	if err := p.checkOffset(offset); err != nil {
		return nil, err
	}
	block, err := p.log.Read(record.Offset(offset))
	if !errors.Is(err, log.ErrGone) {
		return block, err
	}
	if err := p.checkOffset(offset); err != nil {
		return nil, err
	}
	return nil, machine.NoTopic(p.topic.Name())
}

func (p Partition) checkOffset(offset int64) error {
	if valid := p.Range(); offset < valid.Earliest || offset > valid.Latest {
		return p.outOfRange(offset)
	}
	return nil
}

func (p Partition) outOfRange(offset int64) error {
	return outOfRange("use", p.topic.Name(), p.log.Partition, offset)
}

// outOfRange refuses an offset, and tells the range to verb from.
func outOfRange(verb, topic string, p *log.Partition, offset int64) error {
	return outOfSpan(verb, topic, machine.Span{Source: p.Source(), Next: p.Start(), End: p.End()}, offset)
}

func outOfSpan(verb, topic string, s machine.Span, offset int64) error {
	valid := api.OffsetRange{Earliest: int64(s.Next), Latest: int64(s.End)}
	err := api.ErrOffsetOutOfRange.Withf("offset %d is out of range for partition %d of topic %q: %s from %d to %d",
		offset, s.Source.Partition, topic, verb, valid.Earliest, valid.Latest)
	err.Range = &valid
	return err
}

// OffsetAt returns the first message whose timestamp is t or later: its offset, and that
// timestamp, which is zero if there is none.
func (p Partition) OffsetAt(t time.Time) (offset int64, timestamp time.Time, err error) {
	found, at, err := p.log.SeekTimestamp(record.TimeOf(t))
	if errors.Is(err, log.ErrGone) {
		err = machine.NoTopic(p.topic.Name())
	}
	return int64(found), at.Time(), err
}

// LargestTimestamp returns zero if the partition is empty.
func (p Partition) LargestTimestamp() (time.Time, error) {
	largest, err := p.log.LargestTimestamp()
	if errors.Is(err, log.ErrGone) {
		err = machine.NoTopic(p.topic.Name())
	}
	return largest.Time(), err
}

// Watch has wake, which holds one token, nudged until stop whenever the topic gains
// a message or is deleted. One call serves for all of the topic's partitions.
func (p Partition) Watch(wake chan<- struct{}) (stop func()) {
	return p.shard.WatchTopic(p.topic, wake)
}

// Expire does at once what retention would do later: it hides the messages before
// an offset, or before [api.Latest], from log readers. Queues keep what they need.
// It returns the earliest offset that is left.
func (g Guard) Expire(ctx context.Context, topic string, index int, before int64) (earliest int64, err error) {
	if err := g.MayManageTopic(topic); err != nil {
		return 0, err
	}
	p, err := g.topic(topic).partition(ctx, index)
	if err != nil {
		return 0, err
	}
	valid := p.Range()
	if before == api.Latest {
		before = valid.Latest
	}
	if before < 0 || before > valid.Latest {
		return 0, p.outOfRange(before)
	}
	ctx = g.n.audit(ctx, "topic.truncate", topic, fmt.Sprintf("partition %d, before offset %d", index, before))
	err = g.n.b.shard.Do(ctx, &machine.TruncateOp{Starts: []queue.Ref{{Source: p.log.Source(), Offset: record.Offset(before)}}})
	return p.Range().Earliest, err
}

// ResolveTopic checks a topic's name and settings as its creation would, and
// fills in the defaults. It changes nothing.
func (g Guard) ResolveTopic(name string, config api.TopicConfig) (api.TopicConfig, error) {
	if err := g.MayCreateTopic(name); err != nil {
		return config, err
	}
	op, err := g.n.planTopic(name, config)
	if err != nil {
		return config, err
	}
	return op.Config, nil
}

// TopicConfig is the part of [api.Topic.Info] that costs nothing.
func (g Guard) TopicConfig(ctx context.Context, name string) (api.TopicConfig, error) {
	if err := g.MaySee(name); err != nil {
		return api.TopicConfig{}, err
	}
	_, config, err := g.topic(name).find(ctx)
	return config, err
}
