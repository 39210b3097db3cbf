package machine_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

var testNamespace = machine.NamespaceRef{Name: "default", Limit: 1}

func (n *node) applyOps(ops ...machine.Op) []machine.Result {
	data, _ := (&machine.Entry{Time: origin, Ops: ops}).Encode(nil)
	return n.apply(data).Results
}

// withQueues starts a machine that has a topic "orders" of three partitions, and those queues.
func withQueues(t *testing.T, configs ...api.QueueConfig) *node {
	n := newNode(t)
	topic := must(setting.ResolveTopic(api.TopicConfig{}, setting.Topic.Defaults(), api.Limits{Partitions: 3}))
	ops := []machine.Op{&machine.StartOp{Format: format.Newest}, &machine.CreateTopicOp{Namespace: testNamespace, Name: "orders", Config: topic}}
	for i, c := range configs {
		ops = append(ops, &machine.CreateQueueOp{Namespace: testNamespace, Name: fmt.Sprint("q", i), Config: must(setting.ResolveQueue(c, setting.Queue.Defaults()))})
	}
	for _, r := range n.applyOps(ops...) {
		check(t, r.Err)
	}
	return n
}

// mixedPublish has so many messages, whose sizes are too far apart to be counted as their average.
func (n *node) mixedPublish(r *rand.Rand, count int) *machine.PublishOp {
	op := &machine.PublishOp{Namespace: testNamespace, Count: count}
	orders := must(n.machine.Catalog().Namespace(testNamespace.Name).Topic("orders"))
	var builders [4]record.Builder
	for place := range count {
		part, topic := r.IntN(len(builders)), "orders"
		if part == 3 {
			topic = "other"
		}
		builders[part].Add(&record.Record{Place: place, Topic: fmt.Sprint(topic, "/", r.IntN(40)), Value: make([]byte, []int{5, 11, 23, 47}[r.IntN(4)])})
	}
	for i := range builders {
		part := machine.Part{Body: builders[i].AppendBody(nil, api.CompressionNone)}
		if i < 3 {
			part.Source = orders.Source(i)
		}
		if builders[i].Len() > 0 {
			op.Parts = append(op.Parts, part)
		}
	}
	return op
}

func (n *node) listing(name string) (refs []queue.Ref, counts api.Counts, bytes int64) {
	q := n.machine.View().Of(must(n.machine.Catalog().Namespace(testNamespace.Name).Queue(name)))
	eachQueued(q, func(ref queue.Ref, _ api.Standing) { refs = append(refs, ref) })
	return refs, q.Counts(), q.Bytes()
}

func TestPublishesThatShareAnEntryHaveTheResultsOfSeparateOnes(t *testing.T) {
	configs := []api.QueueConfig{
		{Filters: []string{"orders/#"}},
		{Filters: []string{"orders/#", "*/7"}, Order: api.OrderKey},
		{Filters: []string{"orders/1*"}, MaxMessages: 60},
		{Filters: []string{"other/1*"}, MaxBytes: 300, Overflow: api.OverflowDropNewest},
		{Filters: []string{"other/2*"}, MaxBytes: 40, Overflow: api.OverflowDropOldest},
	}
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 0))
		together, apart := withQueues(t, configs...), withQueues(t, configs...)
		var sequences [3]uint64
		for range 10 {
			var ops []machine.Op
			for range 1 + r.IntN(40) {
				op := together.mixedPublish(r, 1+r.IntN(3))
				if client := r.IntN(len(sequences)); client > 0 {
					sequences[client]++
					op.Request = dedup.RequestID{ID: uint64(client), Sequence: sequences[client], Unanswered: 1}
				}
				if r.IntN(60) == 0 {
					op.Required = []int{0}
				}
				ops = append(ops, op)
				if r.IntN(30) == 0 {
					ops = append(ops, ops[r.IntN(len(ops))]) // sent again
				}
			}
			for i, got := range together.applyOps(ops...) {
				want := apart.applyOps(ops[i])[0]
				if fmt.Sprint(got.Err) != fmt.Sprint(want.Err) || (got.Err == nil && !reflect.DeepEqual(got.Published.Results, want.Published.Results)) {
					t.Fatalf("seed %d: got %+v, %v; want %+v, %v", seed, got.Published, got.Err, want.Published, want.Err)
				}
			}
			together.reload()
		}
		for i := range configs {
			if got, want := fmt.Sprint(together.listing(fmt.Sprint("q", i))), fmt.Sprint(apart.listing(fmt.Sprint("q", i))); got != want {
				t.Fatalf("seed %d: queue %d has\n%s, want\n%s", seed, i, got, want)
			}
		}
	}
}

// costOf returns what each of 100 more queues adds to an entry: allocations, and bytes of saved state.
func costOf(t *testing.T, publishes, messages int) (allocations float64, bytes int) {
	for sign, queues := range map[int]int{-1: 100, +1: 200} {
		configs := make([]api.QueueConfig, queues)
		for i := range configs {
			configs[i].Filters = []string{"#"}
		}
		n, r := withQueues(t, configs...), rand.New(rand.NewPCG(1, 0))
		var ops []machine.Op
		for range publishes {
			ops = append(ops, n.mixedPublish(r, messages))
		}
		const entries = 10
		allocations += float64(sign) * testing.AllocsPerRun(entries-1, func() { n.applyOps(ops...) }) / 100
		saved := 0
		for _, value := range n.dump() {
			saved += len(value)
		}
		bytes += sign * saved / 100 / entries
	}
	return allocations, bytes
}

func TestAQueuesCostFollowsEntriesAndNotMessages(t *testing.T) {
	for _, c := range []struct{ publishes, messages int }{{1, 4000}, {64, 1}} {
		if allocations, bytes := costOf(t, c.publishes, c.messages); allocations > 1 || bytes > 30 {
			t.Errorf("%+v cost each queue %.1f allocations and %d bytes", c, allocations, bytes)
		}
	}
}
