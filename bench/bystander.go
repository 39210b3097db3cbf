package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/bench/contestant"
)

const (
	bystanderInterval = 20 * time.Millisecond
	burstTopic        = "b"
)

// A burst is one large batch of small messages, which every queue wants.
type burst struct {
	messages, queues int
	partitions       int
	// topics returns a function that gives each message's topic in turn.
	topics func() func(place int) string
}

func bystanderRows(s settings) []row {
	at := func(name, what string, b burst) row {
		b.messages, b.queues = s.scaled(b.messages), s.scaled(b.queues)
		var entries []entry
		for range 2 {
			entries = append(entries, entry{
				contestant: contestant.Fanlog, variant: count(int64(b.messages)) + " messages", measure: b.worstWait, limit: 0.25, memoryLimit: 500 << 20,
			})
			b.messages *= 10
		}
		title := fmt.Sprintf("a bystander's worst wait, and peak memory, during one batch to %s into %s queues", what, count(int64(b.queues)))
		return row{"bystander-" + name, title, seconds, entries}
	}
	return []row{
		at("partitions", "a topic of 3 partitions", burst{messages: 20_000, queues: 1000, partitions: 3, topics: oneTopic}),
		at("topics", "40 topics at random", burst{messages: 250_000, queues: 4000, topics: fortyTopics}),
		at("distinct", "topics that all differ", burst{messages: 250_000, queues: 4000, topics: distinctTopics}),
	}
}

func oneTopic() func(int) string { return func(int) string { return burstTopic } }

func fortyTopics() func(int) string {
	random := rand.New(rand.NewPCG(1, 1))
	return func(int) string { return nthTopic(random.IntN(40)) }
}

func distinctTopics() func(int) string { return nthTopic }

func nthTopic(n int) string { return burstTopic + "/" + strconv.FormatInt(int64(n), 36) }

// batch has values that hold only their places.
func (b burst) batch() []api.Message {
	batch, topic := make([]api.Message, b.messages), b.topics()
	for place := range batch {
		batch[place].Topic, batch[place].Value = topic(place), binary.AppendUvarint(nil, uint64(place))
	}
	return batch
}

// worstWait watches until half a run after the answer, to meet the work that the
// broker leaves for later. The broker may refuse the batch as too large.
func (b burst) worstWait(ctx context.Context, t *trial) (result, error) {
	l := contestant.Layout{Topic: burstTopic, Tree: true, Readers: b.queues, Partitions: b.partitions}
	conn, err := t.dial(ctx)
	if err != nil {
		return result{}, err
	}
	if err := conn.Declare(ctx, l); err != nil {
		return result{}, err
	}
	other, err := t.newBystander(ctx)
	if err != nil {
		return result{}, err
	}
	batch := b.batch()
	runtime.GC() // so that making the batch does not hold up the bystander

	var (
		worst, answered time.Duration
		refusal         error
	)
	_, err = t.timed(func() error {
		over := make(chan struct{})
		var watch errgroup.Group
		watch.Go(func() (err error) {
			worst, err = other.publishUntil(ctx, over)
			return err
		})
		start := time.Now()
		_, refusal = contestant.Broker(conn).PublishBatch(ctx, batch)
		answered = time.Since(start)
		time.AfterFunc(t.duration/2, func() { close(over) })
		return watch.Wait()
	})
	got := result{figure: worst.Seconds(), memory: float64(t.server.PeakResident()), note: "answered in " + seconds.format(answered.Seconds())}
	if errors.Is(refusal, api.ErrTooLarge) {
		batch, refusal, got.note = nil, nil, "refused as too large in "+seconds.format(answered.Seconds())
	}
	if err := errors.Join(err, refusal); err != nil {
		return result{}, err
	}
	stored := int64(len(batch))
	return got, errors.Join(
		expectInEach(ctx, other.broker, 1, other.published),
		expectInEach(ctx, contestant.Broker(conn), b.queues, stored),
		t.readBack(ctx, l, sameAs(batch), stored))
}

// sameAs checks that a batch's messages come in its order.
func sameAs(batch []api.Message) check {
	place := -1
	return func(m contestant.Received) error {
		place++
		if place >= len(batch) || m.Topic != batch[place].Topic || !bytes.Equal(m.Value, batch[place].Value) {
			return fmt.Errorf("message %d is not as it was sent: its topic is %q and its value %x", place, m.Topic, m.Value)
		}
		return nil
	}
}

// A bystander publishes into a queue in a namespace of its own.
type bystander struct {
	broker    api.Broker
	published int64
}

func (t *trial) newBystander(ctx context.Context) (*bystander, error) {
	conn, err := t.dial(ctx)
	if err != nil {
		return nil, err
	}
	broker := contestant.Broker(conn).Namespace("bystander")
	_, err = broker.CreateQueue(ctx, "all", api.QueueConfig{Filters: []string{contestant.Topic}})
	return &bystander{broker: broker}, err
}

// publishUntil returns the longest that a publish took.
func (b *bystander) publishUntil(ctx context.Context, over <-chan struct{}) (worst time.Duration, err error) {
	beats := time.NewTicker(bystanderInterval)
	defer beats.Stop()
	for {
		start := time.Now()
		if _, err := b.broker.Publish(ctx, api.Message{Topic: contestant.Topic, Value: filler[:valueSize]}); err != nil {
			return 0, fmt.Errorf("the bystander: %w", err)
		}
		worst = max(worst, time.Since(start))
		b.published++
		select {
		case <-over:
			return worst, nil
		case <-beats.C:
		}
	}
}
