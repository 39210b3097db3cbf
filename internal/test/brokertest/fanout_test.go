package brokertest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

// mixed returns messages of many topics, keys and sizes, whose values start with their places.
func mixed(count int) []api.Message {
	r := rand.New(rand.NewPCG(1, 2))
	messages := make([]api.Message, count)
	for i := range messages {
		messages[i] = api.Message{
			Topic: fmt.Sprintf("%s/%d", []string{"orders", "orders", "refunds", "other"}[r.IntN(4)], r.IntN(10)),
			Key:   fmt.Append(nil, r.IntN(100)),
			Value: fmt.Appendf(nil, "%06d%s", i, strings.Repeat(".", r.IntN(234))),
		}
	}
	return messages
}

func sizeOf(messages []api.Message) (bytes int64) {
	for _, m := range messages {
		bytes += int64(len(m.Key) + len(m.Value))
	}
	return bytes
}

// wantAll pulls and completes a queue's messages in uneven steps, and checks their bytes after each.
func (b *rig) wantAll(name string, want []api.Message) {
	q := must(b.Queue(ctx, name))
	for limit := 1; ; limit = limit*7%997 + 1 {
		info := must(q.Info(ctx))
		b.want(name+"'s messages and bytes", []int64{info.Counts.Pending, info.PinnedBytes}, []int64{int64(len(want)), sizeOf(want)})
		if len(want) == 0 {
			return
		}
		var receipts []api.Receipt
		for _, d := range must(q.Pull(ctx, api.PullOptions{Limit: limit})) {
			b.want(name+"'s next", []string{d.Topic, string(d.Key), string(d.Value)}, []string{want[0].Topic, string(want[0].Key), string(want[0].Value)})
			receipts, want = append(receipts, d.Receipt), want[1:]
		}
		check(q.Complete(ctx, receipts...))
	}
}

func without(messages []api.Message, leave func(api.Message) bool) []api.Message {
	return slices.DeleteFunc(slices.Clone(messages), leave)
}

func TestMixedBatchReachesEachQueueInOrderWithExactBytes(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.needs(oneOrder)
		b.topic("orders", api.TopicConfig{Partitions: 6})
		b.topic("refunds", api.TopicConfig{})
		messages := mixed(5000) // more than one selection
		wants := map[string][]api.Message{}
		for name, c := range map[string]struct {
			filters []string
			leave   func(api.Message) bool
		}{
			"all":      {[]string{"#"}, func(api.Message) bool { return false }},
			"all-too":  {[]string{"#"}, func(api.Message) bool { return false }},
			"overlaps": {[]string{"refunds/#", "*/3"}, func(m api.Message) bool { return m.Topic[0] != 'r' && !strings.HasSuffix(m.Topic, "3") }},
			"excludes": {[]string{"orders/#", "!*/3"}, func(m api.Message) bool { return m.Topic[1] != 'r' || strings.HasSuffix(m.Topic, "3") }},
		} {
			must(b.CreateQueue(ctx, name, api.QueueConfig{Filters: c.filters}))
			wants[name] = without(messages, c.leave)
		}
		counted := 0
		for _, r := range must(b.PublishBatch(ctx, messages)) {
			counted += r.Queues
		}
		b.want("the queues in the answers", counted, 2*len(messages)+len(wants["overlaps"])+len(wants["excludes"]))
		b.wantAll("all", wants["all"])
		b.restart(0)
		b.wantAll("overlaps", wants["overlaps"])
		b.wantAll("excludes", wants["excludes"])

		// The last queue still has the selections that the first has finished.
		check(b.DeleteTopic(ctx, "refunds", api.DeleteTopicOptions{Force: true}))
		pass(0)
		b.wantAll("all-too", without(messages, func(m api.Message) bool { return m.Topic[0] == 'r' }))
	})
}

func TestFullQueuesDropFromAMixedBatchAsFromSingleMessages(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneLimit)
		const limit = 3000
		for _, overflow := range []api.Overflow{api.OverflowDropNewest, api.OverflowDropOldest} {
			must(b.CreateQueue(ctx, string(overflow), api.QueueConfig{Filters: []string{"#"}, MaxBytes: limit, Overflow: overflow}))
		}
		messages := mixed(300)
		messages[295].Value = make([]byte, limit+1)
		var first, last []api.Message
		var queues []int
		for _, m := range messages {
			n := 0
			if sizeOf(append(first, m)) <= limit {
				first, n = append(first, m), n+1
			}
			if len(m.Value) <= limit {
				last, n = append(last, m), n+1
			}
			for sizeOf(last) > limit {
				last = last[1:]
			}
			queues = append(queues, n)
		}
		for i, r := range must(b.PublishBatch(ctx, messages)) {
			b.want(fmt.Sprint("the queues of message ", i), r.Queues, queues[i])
		}
		b.wantAll(string(api.OverflowDropNewest), first)
		b.wantAll(string(api.OverflowDropOldest), last)
	})
}

func TestBatchOfMixedPrioritiesKeepsItsOrderWithinEach(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneOrder)
		for i := range 8 {
			must(b.CreateQueue(ctx, fmt.Sprint("q", i), api.QueueConfig{Filters: []string{"#"}}))
		}
		messages := mixed(1500)
		for i := range messages {
			messages[i].Priority = len(messages[i].Value) % 3
		}
		must(b.PublishBatch(ctx, messages))
		slices.SortStableFunc(messages, func(a, b api.Message) int { return b.Priority - a.Priority })
		b.wantAll("q7", messages)
	})
}

func TestFanOutPastItsLimitIsRefusedWhole(t *testing.T) {
	eachAlone(t, func(b *rig) {
		for i := range 300 {
			must(b.CreateQueue(ctx, fmt.Sprint("q", i), api.QueueConfig{Filters: []string{"#"}, Order: api.OrderKey}))
		}
		_, err := b.PublishBatch(ctx, mixed(14_000))
		b.refused(err, api.ErrTooLarge, "4194304 references", "split it")
		b.wantAll("q0", nil)
	})
}
