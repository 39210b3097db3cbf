package clustersim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/fanlog/fanlog/api"
)

// callTime is how long a client waits for an answer.
const callTime = 2 * time.Second

var errNoLeader = api.ErrUnavailable.Withf("no node serves")

// client calls the broker of any node that takes itself for its shard's leader, which no partition hides from it.
type client struct {
	*world
	*space
	name   string
	random *rand.Rand
	member api.Membership // of the group
}

func (w *world) newClient(name string) *client { return w.newClientIn(w.space, name) }

func (w *world) newClientIn(s *space, name string) *client {
	if s != w.space {
		name = fmt.Sprint(name, s.shard)
	}
	return &client{world: w, space: s, name: name, random: w.random(name)}
}

func (c *client) leaders() []leader { return c.leadersOf(c.shard) }

// repeat takes a step now and then, until the namespace's clients rest.
func (c *client) repeat(step func(*client)) {
	c.clients.Go(func() {
		for sleep(c.working, between(c.random, 0, 2*c.settings.pause)) {
			step(c)
		}
	})
}

// startClients has each of them make calls until the world rests.
func (w *world) startClients() {
	for name, step := range map[string]func(*client){
		"single": func(c *client) { c.publishRandom(1, false) },
		"batch":  (*client).publishBatch,
		"dedup":  func(c *client) { c.publishRandom(1+c.random.IntN(3), true) },
		"pull1":  (*client).work,
		"pull2":  (*client).work,
		"reader": (*client).look,
		"group":  (*client).follow,
		"table":  newTableWriter(),
		"tenant": newTenant(),
		"asker":  (*client).askQuestion,
		"answer": (*client).answerQuestion,
	} {
		w.newClient(name).repeat(step)
	}
}

// call makes one request. If its node is killed meanwhile, the outcome is unknown.
func (c *client) call(what string, request func(context.Context, api.Broker) error) error {
	leaders := c.leaders()
	if len(leaders) == 0 {
		return errNoLeader
	}
	l, start := pick(c.random, leaders...), time.Now()
	ctx, cancel := context.WithTimeout(l.alive, callTime)
	defer cancel()
	answer := make(chan error, 1)
	go func() { answer <- request(ctx, l.broker.Namespace(c.namespace)) }()
	var err error
	select {
	case err = <-answer:
	case <-time.After(2 * callTime): // as over a socket, whatever the node does
		err = api.ErrOutcomeUnknown.Withf("no answer has come")
	}
	if l.alive.Err() != nil {
		err = api.ErrOutcomeUnknown.Withf("the node has died")
	}
	c.notef(c.name, "%s, at %s for %v: %v", what, l.host.id, time.Since(start).Round(time.Millisecond), err)
	if !c.isExcused(l, err) && !c.deleted.Load() {
		c.failf("node %s answers %q with: %v", l.host.id, what, err)
	}
	return err
}

// ask is call for a request with a result.
func ask[T any](c *client, what string, request func(context.Context, api.Broker) (T, error)) (result T, err error) {
	results := make(chan T, 1)
	err = c.call(what, func(ctx context.Context, b api.Broker) error {
		result, err := request(ctx, b)
		results <- result
		return err
	})
	if err == nil {
		result = <-results
	}
	return result, err
}

// isExcused reports whether a fault can explain an error.
func (w *world) isExcused(l leader, err error) bool {
	for _, excuse := range []error{
		nil, api.ErrUnavailable, api.ErrOutcomeUnknown, context.DeadlineExceeded, api.ErrDiskFull,
		api.ErrLeaseLost, api.ErrUnknownMember, api.ErrStaleGeneration,
	} {
		if errors.Is(err, excuse) {
			return true
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return l.doomed || l.host.process != l.process || (errors.Is(err, api.ErrDamaged) && len(l.host.flipped) > 0)
}

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return acknowledged
	case errors.Is(err, api.ErrOutcomeUnknown), errors.Is(err, api.ErrLeaseLost):
		return unknown
	}
	return refused
}

func (c *client) declare() error {
	return c.call("declare", func(ctx context.Context, b api.Broker) error {
		if _, err := b.EnsureTopic(ctx, logTopic, api.TopicConfig{Partitions: partitions}); err != nil {
			return err
		}
		_, err := b.EnsureQueue(ctx, queueName, api.QueueConfig{
			Filters: []string{logTopic, plainTopic}, Lease: time.Second, Grace: time.Second, MaxAttempts: 1000, Backoff: api.Backoff{Initial: api.None},
		})
		return err
	})
}

// publishBatch now and then has so many messages of different sizes that the queue takes them as a selection.
func (c *client) publishBatch() {
	count := 2 + c.random.IntN(6)
	if c.random.IntN(16) == 0 {
		count = 32
	}
	c.publishRandom(count, false)
}

func (c *client) publishRandom(count int, dedup bool) {
	if len(c.leaders()) == 0 {
		return
	}
	sizes := make([]int, count)
	for i := range sizes {
		sizes[i] = pick(c.random, 10, 10, 100, 600)
	}
	_ = c.publish(c.model.draft(pick(c.random, logTopic, logTopic, plainTopic), c.random.IntN(partitions), dedup, sizes...)) // the model has the outcome
}

// publish tries again while the outcome is unknown, if the messages have dedup ids.
func (c *client) publish(batch []*message) error {
	messages := make([]api.Message, len(batch))
	for i, msg := range batch {
		messages[i] = msg.sent
	}
	before, start, doubted := c.model.horizon(), time.Now(), false
	for {
		what := fmt.Sprintf("publish %d from %s to %s", len(batch), batch[0].name, messages[0].Topic)
		results, err := ask(c, what, func(ctx context.Context, b api.Broker) ([]api.PublishResult, error) {
			if len(messages) > 1 {
				return b.PublishBatch(ctx, messages)
			}
			result, err := b.Publish(ctx, messages[0])
			return []api.PublishResult{result}, err
		})
		doubted = doubted || outcomeOf(err) == unknown
		switch {
		case err == nil:
			c.notef(c.name, "%s is at %d/%d", batch[0].name, results[0].Partition, results[0].Offset)
			c.model.acknowledge(batch, before, results)
		case !doubted:
			c.model.refuse(batch)
		case messages[0].DedupID != "" && time.Since(start) < time.Minute && sleep(c.working, c.settings.pause):
			continue
		}
		return err
	}
}

func onQueue[T any](c *client, what string, request func(context.Context, api.Queue) (T, error)) (T, error) {
	return ask(c, what, func(ctx context.Context, b api.Broker) (result T, _ error) {
		q, err := b.Queue(ctx, queueName)
		if err != nil {
			return result, err
		}
		return request(ctx, q)
	})
}

func onTopic[T any](c *client, what string, request func(context.Context, api.Topic) (T, error)) (T, error) {
	return ask(c, what, func(ctx context.Context, b api.Broker) (result T, _ error) {
		t, err := b.Topic(ctx, logTopic)
		if err != nil {
			return result, err
		}
		return request(ctx, t)
	})
}

func (c *client) changeQueue(what string, change func(context.Context, api.Queue) error) error {
	_, err := onQueue(c, what, func(ctx context.Context, q api.Queue) (struct{}, error) { return struct{}{}, change(ctx, q) })
	return err
}

func (c *client) pull(limit int) (messages []*message, receipts []api.Receipt) {
	before := c.model.horizon()
	deliveries, _ := onQueue(c, "pull", func(ctx context.Context, q api.Queue) ([]api.Delivery, error) { // an error gives none
		return q.Pull(ctx, api.PullOptions{Limit: limit, Wait: c.settings.pause, Consumer: c.name})
	})
	for _, d := range deliveries {
		receipts = append(receipts, d.Receipt)
	}
	return c.model.deliver(before, deliveries), receipts
}

func (c *client) complete(messages []*message, receipts []api.Receipt) {
	what := "complete"
	for _, msg := range messages {
		what += " " + msg.name
	}
	err := c.changeQueue(what, func(ctx context.Context, q api.Queue) error { return q.Complete(ctx, receipts...) })
	c.model.complete(messages, outcomeOf(err))
}

// work pulls some messages and settles them, or lets their leases run out.
func (c *client) work() {
	messages, receipts := c.pull(1 + c.random.IntN(12))
	if len(messages) == 0 {
		return
	}
	switch c.random.IntN(10) { // whatever comes of the first three, the messages must come again
	case 0:
	case 1:
		_ = c.changeQueue("release", func(ctx context.Context, q api.Queue) error { return q.Release(ctx, receipts...) })
	case 2:
		_ = c.changeQueue("fail", func(ctx context.Context, q api.Queue) error { return q.Fail(ctx, api.Failure{}, receipts...) })
	default:
		c.complete(messages, receipts)
	}
}

// look makes one of the reads that must not be out of date.
func (c *client) look() {
	partition := c.random.IntN(partitions)
	end := c.model.horizon().ends[partition]
	switch c.random.IntN(6) { // an error tells nothing
	case 0:
		_, _ = c.counts()
	case 1:
		c.checkCommits()
	case 2:
		c.checkEnds()
	default:
		_, _ = c.read(partition, pick(c.random, api.Latest, end, max(end-1, 0), c.random.Int64N(end+1)))
	}
}

func (c *client) read(partition int, from int64) (api.ReadPage, error) {
	before := c.model.horizon()
	page, err := onTopic(c, fmt.Sprintf("read %d/%d", partition, from), func(ctx context.Context, t api.Topic) (api.ReadPage, error) {
		return t.Read(ctx, api.ReadOptions{Partition: partition, Offset: from})
	})
	if err == nil {
		c.model.read(before, partition, from, page)
	}
	return page, err
}

func (c *client) counts() (api.Counts, error) {
	before := c.model.horizon()
	info, err := onQueue(c, "describe the queue", func(ctx context.Context, q api.Queue) (api.QueueInfo, error) { return q.Info(ctx) })
	if err == nil && (info.Counts.TotalReceived < before.received || info.Counts.TotalCompleted < before.completed) {
		c.failf("the queue counts %+v, but had reached %+v: it is stale, or changes are lost", info.Counts, before)
	}
	return info.Counts, err
}

func (c *client) checkEnds() {
	before := c.model.horizon()
	info, _ := onTopic(c, "describe the topic", func(ctx context.Context, t api.Topic) (api.TopicInfo, error) { return t.Info(ctx) })
	for p, found := range info.Partitions {
		if found.Latest < before.ends[p] {
			c.failf("partition %d is said to end at %d, but had reached %d: it is stale, or messages are lost", p, found.Latest, before.ends[p])
		}
	}
}

func (c *client) checkCommits() {
	before := c.model.horizon()
	if before.commits == [partitions]int64{} {
		return // the group may not exist yet
	}
	offsets, err := ask(c, "get the offsets", func(ctx context.Context, b api.Broker) (api.Offsets, error) { return b.Group(groupName).Offsets(ctx) })
	for p, least := range before.commits {
		if err == nil && offsets[logTopic][p] < least {
			c.failf("the group's offsets are %v, but it had committed %v: they are stale, or a commit is lost", offsets, before.commits)
		}
	}
}

// follow reads on as the group's only member, and commits.
func (c *client) follow() {
	id, before := c.member.MemberID, c.model.horizon()
	if id == "" {
		c.member, _ = ask(c, "join", func(ctx context.Context, b api.Broker) (api.Membership, error) { // an error gives no id
			return b.Group(groupName).Join(ctx, api.JoinOptions{Topics: []string{logTopic}, SessionTimeout: 3 * time.Second})
		})
		return
	}
	polled, err := ask(c, "poll", func(ctx context.Context, b api.Broker) (api.PollResult, error) {
		return b.Group(groupName).Poll(ctx, id, api.PollOptions{Limit: 20})
	})
	c.model.poll(before, polled.Messages)
	if len(polled.Messages) > 0 {
		err = c.call(fmt.Sprint("commit ", polled.Next), func(ctx context.Context, b api.Broker) error {
			return b.Group(groupName).Commit(ctx, id, polled.Generation, polled.Next)
		})
		if err == nil {
			c.model.commit(polled.Next)
		}
	}
	if errors.Is(err, api.ErrUnknownMember) {
		c.member = api.Membership{}
	}
}
