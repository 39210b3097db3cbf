package brokertest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

// settled is long enough for compaction at its usual lag, and for the space to be freed.
const settled = 30 * time.Second

func (b *rig) compacted(config api.TopicConfig) api.Topic {
	config.Partitions = max(config.Partitions, 1)
	if config.Cleanup == "" {
		config.Cleanup = api.CleanupCompact
	}
	return b.topic("t", config)
}

// survivors lists the first partition of "t" as value@offset, a message at a time.
func (b *rig) survivors() string {
	var list []string
	topic := must(b.Topic(ctx, "t"))
	for next := int64(api.Earliest); ; {
		page := must(topic.Read(ctx, api.ReadOptions{Offset: next, Limit: 1}))
		if len(page.Messages) == 0 {
			info := must(topic.Info(ctx)).Partitions[0]
			b.want("where reading ends, and the count", []int64{page.NextOffset, info.Messages}, []int64{info.Latest, int64(len(list))})
			return strings.Join(list, " ")
		}
		r := page.Messages[0]
		if r.Value == nil {
			r.Value = []byte("-" + string(r.Key))
		}
		list, next = append(list, fmt.Sprintf("%.8s@%d", r.Value, r.Offset)), page.NextOffset
	}
}

func (b *rig) latest(key string) (string, error) {
	r, err := must(b.Topic(ctx, "t")).Get(ctx, []byte(key))
	return string(r.Value), err
}

func (b *rig) storedBytes() int64 {
	return must(must(b.Topic(ctx, "t")).Info(ctx)).Partitions[0].Bytes
}

func TestCompactionKeepsTheNewestOfEachKeyAndDropsTombstonesInTime(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.compacted(api.TopicConfig{DeleteRetention: time.Minute, Retention: time.Second})
		b.refused(errorOf(topic.Publish(ctx, nil, []byte("x"))), api.ErrInvalid, "compacted", "needs a key")
		b.sendKeyed("t", "a1", "b1", "c1", "a2")
		must(topic.Publish(ctx, []byte{}, []byte{}))
		must(topic.Publish(ctx, []byte("b"), nil))
		b.want("at once", must(b.latest("a")), "a2")
		b.want("an empty key and value", must(b.latest("")), "")
		b.refused(errorOf(b.latest("b")), api.ErrNotFound, "deleted")
		b.refused(errorOf(b.latest("z")), api.ErrNotFound, "no message")
		pass(5 * time.Second)
		b.want("for a reader that keeps up", b.survivors(), "a1@0 b1@1 c1@2 a2@3 @4 -b@5")
		pass(settled)
		b.want("compacted", b.survivors(), "c1@2 a2@3 @4 -b@5")
		b.restart(0)
		b.want("after a restart", b.survivors(), "c1@2 a2@3 @4 -b@5")
		pass(time.Minute)
		b.want("without the tombstone", b.survivors(), "c1@2 a2@3 @4")
		b.want("from the index", must(b.latest("c")), "c1")
		b.refused(errorOf(b.latest("b")), api.ErrNotFound, "no message")

		g := b.Group("g")
		m := join(g, "t")
		b.want("lag", lags(g), []int64{3})
		check(g.Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: 5}}))
		b.want("lag before the last gap", lags(g), []int64{0})
		polled := must(g.Poll(ctx, m.MemberID, api.PollOptions{}))
		b.want("past the last gap", polled.Next, api.Offsets{"t": {0: 6}})
		b.want("reported gaps", len(polled.Gaps), 0)
	})
}

func TestCompactionSparesWhatAQueueNeedsAndThenFreesIt(t *testing.T) {
	eachDurable(t, func(b *rig) {
		topic := b.compacted(api.TopicConfig{DeleteRetention: api.None})
		must(b.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}, KeepCompleted: api.None}))
		var sent []string
		for i := range 200 {
			sent = append(sent, fmt.Sprintf("%c%-999d", 'a'+i%2, i))
		}
		b.sendKeyed("t", sent...)
		must(topic.Publish(ctx, []byte("a"), nil))
		pass(settled)
		b.restart(0)
		b.want("for readers", b.survivors(), "b199    @199")

		late := must(b.CreateQueue(ctx, "late", api.QueueConfig{Filters: []string{"t"}, Since: time.Unix(1, 0)}))
		b.want("a new queue's history", must(late.Info(ctx)).Counts.Pending, int64(1))
		q := must(b.Queue(ctx, "q"))
		pulled := must(q.Pull(ctx, api.PullOptions{Limit: 1000}))
		b.want("pulled", len(pulled), 201)
		for i, d := range pulled {
			b.want("value", string(d.Value), append(sent, "")[i])
			check(q.Complete(ctx, d.Receipt))
		}
		pass(settled)
		b.want("about one value is stored", b.storedBytes()/1000, int64(1))
		b.restart(0)
		b.want("the latest", must(b.latest("b")), sent[199])
		b.sendKeyed("t", "b-new")
		check(b.DeleteQueue(ctx, "late", api.DeleteQueueOptions{}))
		pass(settled)
		b.want("in the end", b.survivors(), "b-new@201")
		b.want("less than a value is stored", b.storedBytes() < 100, true)
	})
}

func TestExistingTopicIsCompactedAndKeepsItsMessagesWithoutKeys(t *testing.T) {
	each(t, func(b *rig) {
		topic := b.topic("t", api.TopicConfig{Partitions: 1})
		b.send("t", "keyless")
		updates := make([]string, 9000) // more than a look-up reads, and than a page of survivors
		for i := range updates {
			updates[i] = fmt.Sprint("a", i)
		}
		b.sendKeyed("t", updates...)
		b.refused(errorOf(b.latest("a")), api.ErrInvalid, "not compacted")
		check(alterTopic(topic, func(c *api.TopicConfig) { c.Cleanup = api.CleanupCompact }))
		b.want("at once", must(b.latest("a")), "a8999")
		pass(settled)
		b.want("compacted", b.survivors(), "keyless@0 a8999@9000")

		check(alterTopic(topic, func(c *api.TopicConfig) { c.Cleanup = api.CleanupDelete }))
		b.sendKeyed("t", "a-again")
		pass(settled)
		b.want("no longer compacted", b.survivors(), "keyless@0 a8999@9000 a-again@9001")
	})
}

func TestCompactionKeepsToItsLagsAndToRetention(t *testing.T) {
	each(t, func(b *rig) {
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{MinCompactionLag: time.Hour, MaxCompactionLag: time.Minute})), api.ErrInvalid, "min_compaction_lag")
		topic := b.compacted(api.TopicConfig{Cleanup: api.CleanupCompactDelete, MinCompactionLag: time.Minute, Retention: 3 * time.Minute})
		b.sendKeyed("t", "a1", "a2", "b1")
		pass(59 * time.Second)
		b.want("within the least lag", b.survivors(), "a1@0 a2@1 b1@2")
		pass(3 * time.Second)
		b.want("past it", b.survivors(), "a2@1 b1@2")

		check(alterTopic(topic, func(c *api.TopicConfig) { c.MinCompactionLag, c.MaxCompactionLag = api.None, time.Second }))
		b.sendKeyed("t", "b2", "b3")
		pass(3 * time.Second)
		b.want("past the most lag", b.survivors(), "a2@1 b3@4")
		pass(2 * time.Minute)
		b.want("past retention", b.survivors(), "b3@4")
		b.refused(errorOf(b.latest("a")), api.ErrNotFound)
	})
}

func TestKeyIsFoundInWhicheverPartitionItsPublisherChose(t *testing.T) {
	each(t, func(b *rig) {
		b.compacted(api.TopicConfig{Partitions: 3, DeleteRetention: time.Second})
		const key = "a/\xff b"
		for partition, value := range []string{"first", "second", "third"} {
			b.publish(api.Message{Topic: "t", Key: []byte(key), Value: []byte(value), Partition: new(2 - partition)})
			b.want("at once", must(b.latest(key)), value)
			pass(2 * time.Second)
			b.want("indexed", must(b.latest(key)), value)
		}
		b.needs(onePartition)
		b.publish(api.Message{Topic: "t", Key: []byte(key), Partition: new(1)})
		pass(settled)
		b.refused(errorOf(b.latest(key)), api.ErrNotFound, "no message")
		b.want("each partition keeps its own", b.survivors(), "third@0")
	})
}

func TestGroupMissesOnlyWhatCompactionHadLeft(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.compacted(api.TopicConfig{Cleanup: api.CleanupCompactDelete, Retention: time.Minute})
		b.sendKeyed("t", "a1", "b1", "a2", "a3", "c1", "a4")
		for name, next := range map[string]int64{"behind": 0, "within": 3, "done": 6} {
			m := join(b.Group(name), "t")
			check(b.Group(name).Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: next}}))
		}
		pass(2 * time.Minute)
		b.restart(0)
		for name, want := range map[string]int64{"behind": 3, "within": 2, "done": 0} {
			b.want("missed by "+name, must(b.Group(name).Info(ctx)).Missed, want)
			m := join(b.Group(name), "t")
			check(b.Group(name).Commit(ctx, m.MemberID, m.Generation, api.Offsets{"t": {0: 6}}))
			b.want("once it has gone on", must(b.Group(name).Info(ctx)).Missed, want)
		}
	})
}
