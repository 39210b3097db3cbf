package brokertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Most tests use a handful of messages, in one order, under small limits. So that they can run against
// a wide namespace, a lens puts them in its last slice, which is neither the one with the definitions nor
// the one with the groups. Messages with keys are spread as they always are.
//
//	a test's                          is really
//	batch without keys                sent to the last slice, as by a connection that keeps to that
//	limit                             multiplied by the width, so that each slice has it
//	topic of one partition            one with a partition for each slice, of which the last is used
type lens struct {
	api.Broker
	lastSlice api.Broker
	width     int
	// narrow has the topics of one partition. It outlasts restarts.
	narrow map[string]bool
}

func (l lens) last() int { return l.width - 1 }

func (l lens) isNarrow(topic string) bool {
	first, _, _ := strings.Cut(topic, "/")
	return l.narrow[first]
}

func (l lens) Publish(ctx context.Context, m api.Message) (api.PublishResult, error) {
	results, err := l.PublishBatch(ctx, []api.Message{m})
	if err != nil {
		return api.PublishResult{}, err
	}
	return results[0], nil
}

func (l lens) PublishBatch(ctx context.Context, messages []api.Message) ([]api.PublishResult, error) {
	messages = slices.Clone(messages)
	for i, m := range messages {
		if m.Queue == "" && l.isNarrow(m.Topic) {
			messages[i].Partition = new(l.last() + l.width**cmp.Or(m.Partition, new(0)))
		}
	}
	results, err := l.lastSlice.PublishBatch(ctx, messages)
	if errors.Is(err, slice.ErrMisplaced) {
		results, err = l.Broker.PublishBatch(ctx, messages)
	}
	for i := range results {
		results[i].Partition = l.seen(messages[i].Topic, results[i].Partition)
	}
	return results, err
}

// seen returns a partition's number as the test knows it.
func (l lens) seen(topic string, partition int) int {
	if l.isNarrow(topic) && partition > 0 {
		return partition / l.width
	}
	return partition
}

func (l lens) scale(c *api.QueueConfig, by func(int64) int64) {
	for _, limit := range []*int{&c.MaxActive, &c.MaxActiveEach, &c.Burst, &c.Push.Concurrency} {
		if *limit > 0 {
			*limit = int(by(int64(*limit)))
		}
	}
	for _, limit := range []*int64{&c.MaxMessages, &c.MaxBytes} {
		if *limit > 0 && *limit < 1<<30 {
			*limit = by(*limit)
		}
	}
	number, unit, _ := strings.Cut(c.Rate, "/")
	if count, err := strconv.ParseInt(number, 10, 64); err == nil {
		c.Rate = fmt.Sprint(by(count), "/", unit)
	}
}

func (l lens) times(n int64) int64 { return n * int64(l.width) }

// share leaves a default as it is.
func (l lens) share(n int64) int64 {
	if n%int64(l.width) != 0 {
		return n
	}
	return n / int64(l.width)
}

func (l lens) CreateQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	l.scale(&config, l.times)
	return l.queue(l.Broker.CreateQueue(ctx, name, config))
}

func (l lens) EnsureQueue(ctx context.Context, name string, config api.QueueConfig) (api.Queue, error) {
	l.scale(&config, l.times)
	return l.queue(l.Broker.EnsureQueue(ctx, name, config))
}

func (l lens) Queue(ctx context.Context, name string) (api.Queue, error) {
	return l.queue(l.Broker.Queue(ctx, name))
}

func (l lens) queue(q api.Queue, err error) (api.Queue, error) {
	if err != nil {
		return nil, err
	}
	return lensQueue{q, l}, nil
}

func (l lens) SetQuotas(ctx context.Context, quotas api.Quotas) error {
	c := api.QueueConfig{MaxBytes: quotas.StoredBytes, Rate: quotas.PublishRate}
	l.scale(&c, l.times)
	quotas.StoredBytes, quotas.PublishRate = c.MaxBytes, c.Rate
	return l.Broker.SetQuotas(ctx, quotas)
}

type lensQueue struct {
	api.Queue
	l lens
}

func (q lensQueue) Info(ctx context.Context) (api.QueueInfo, error) {
	info, err := q.Queue.Info(ctx)
	q.l.scale(&info.Config, q.l.share)
	return info, err
}

func (q lensQueue) Alter(ctx context.Context, change func(*api.QueueConfig) error) error {
	return q.Queue.Alter(ctx, func(c *api.QueueConfig) error {
		q.l.scale(c, q.l.share)
		defer q.l.scale(c, q.l.times)
		return change(c)
	})
}

func (q lensQueue) Pull(ctx context.Context, o api.PullOptions) ([]api.Delivery, error) {
	deliveries, err := q.Queue.Pull(ctx, o)
	for i := range deliveries {
		q.l.see(&deliveries[i].Record)
	}
	return deliveries, err
}

func (l lens) Subscribe(ctx context.Context, config api.SubscribeConfig) (api.Subscription, error) {
	s, err := l.Broker.Subscribe(ctx, config)
	if err != nil {
		return nil, err
	}
	return lensSubscription{s, l}, nil
}

type lensSubscription struct {
	api.Subscription
	l lens
}

func (s lensSubscription) Next(ctx context.Context) (api.Record, error) {
	r, err := s.Subscription.Next(ctx)
	s.l.see(&r)
	return r, err
}

func (l lens) see(r *api.Record) { r.Partition = l.seen(r.Topic, r.Partition) }

func (l lens) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	if config.Partitions == 1 {
		l.narrow[name], config.Partitions = true, l.width
	}
	return l.topic(l.Broker.CreateTopic(ctx, name, config))
}

func (l lens) Topic(ctx context.Context, name string) (api.Topic, error) {
	return l.topic(l.Broker.Topic(ctx, name))
}

func (l lens) topic(t api.Topic, err error) (api.Topic, error) {
	if err != nil || !l.narrow[t.Name()] {
		return t, err
	}
	return narrowTopic{t, l}, nil
}

// narrowTopic may grow, and then has the last slice's partitions in turn.
type narrowTopic struct {
	api.Topic
	l lens
}

func (l lens) real(topic string, partition int) int {
	if l.narrow[topic] && partition >= 0 {
		return partition*l.width + l.last()
	}
	return partition
}

func (t narrowTopic) Info(ctx context.Context) (api.TopicInfo, error) {
	info, err := t.Topic.Info(ctx)
	info.Config.Partitions /= t.l.width
	for p := range info.Config.Partitions {
		info.Partitions[p] = info.Partitions[t.l.real(t.Name(), p)]
	}
	info.Partitions = info.Partitions[:info.Config.Partitions]
	return info, err
}

func (t narrowTopic) Alter(ctx context.Context, change func(*api.TopicConfig) error) error {
	return t.Topic.Alter(ctx, func(c *api.TopicConfig) error {
		c.Partitions /= t.l.width
		defer func() { c.Partitions *= t.l.width }()
		return change(c)
	})
}

func (t narrowTopic) Publish(ctx context.Context, key, value []byte) (api.PublishResult, error) {
	return t.l.Publish(ctx, api.Message{Topic: t.Name(), Key: key, Value: value})
}

func (t narrowTopic) Read(ctx context.Context, o api.ReadOptions) (api.ReadPage, error) {
	o.Partition = t.l.real(t.Name(), o.Partition)
	page, err := t.Topic.Read(ctx, o)
	for i := range page.Messages {
		t.l.see(&page.Messages[i])
	}
	return page, err
}

func (l lens) Group(name string) api.Group { return lensGroup{l.Broker.Group(name), l} }

type lensGroup struct {
	api.Group
	l lens
}

func (l lens) isUnused(topic string, partition int) bool {
	return l.narrow[topic] && partition%l.width != l.last()
}

func (l lens) mapOffsets(offsets api.Offsets, to func(topic string, partition int) int) api.Offsets {
	mapped := maps.Clone(offsets)
	for topic, partitions := range offsets {
		mapped[topic] = map[int]int64{}
		for p, next := range partitions {
			if p := to(topic, p); p >= 0 {
				mapped[topic][p] = next
			}
		}
		if len(mapped[topic]) == 0 && len(partitions) > 0 {
			delete(mapped, topic)
		}
	}
	return mapped
}

func (l lens) seenOffsets(offsets api.Offsets, err error) (api.Offsets, error) {
	return l.mapOffsets(offsets, func(topic string, p int) int {
		if l.isUnused(topic, p) {
			return -1
		}
		return l.seen(topic, p)
	}), err
}

func (g lensGroup) Offsets(ctx context.Context) (api.Offsets, error) {
	return g.l.seenOffsets(g.Group.Offsets(ctx))
}

func (g lensGroup) Reset(ctx context.Context, o api.ResetOptions) (api.Offsets, error) {
	o.Offsets = g.l.mapOffsets(o.Offsets, g.l.real)
	return g.l.seenOffsets(g.Group.Reset(ctx, o))
}

func (g lensGroup) Commit(ctx context.Context, member string, generation int64, offsets api.Offsets) error {
	return g.Group.Commit(ctx, member, generation, g.l.mapOffsets(offsets, g.l.real))
}

func (g lensGroup) Poll(ctx context.Context, member string, o api.PollOptions) (api.PollResult, error) {
	result, err := g.Group.Poll(ctx, member, o)
	result.Next, _ = g.l.seenOffsets(result.Next, nil)
	for i, gap := range result.Gaps {
		result.Gaps[i].Partition = g.l.seen(gap.Topic, gap.Partition)
	}
	return result, err
}

func (g lensGroup) Info(ctx context.Context) (api.GroupInfo, error) {
	info, err := g.Group.Info(ctx)
	info.Partitions = slices.DeleteFunc(info.Partitions, func(p api.GroupPartition) bool { return g.l.isUnused(p.Topic, p.Partition) })
	for i, p := range info.Partitions {
		info.Partitions[i].Partition = g.l.seen(p.Topic, p.Partition)
	}
	return info, err
}
