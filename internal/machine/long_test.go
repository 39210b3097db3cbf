package machine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/envelope"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func inNamespace(name string) machine.NamespaceRef {
	return machine.NamespaceRef{Name: name, Limit: 100}
}

func createQueueIn(namespace, name string, config api.QueueConfig) machine.Op {
	return &machine.CreateQueueOp{Namespace: inNamespace(namespace), Name: name, Config: must(setting.ResolveQueue(config, setting.Queue.Defaults()))}
}

// twoTenants has the queues 1 to 5 in the namespace large, and 6 to 10 in small.
func twoTenants(t *testing.T) *node {
	n, ops := newNode(t), []machine.Op{&machine.StartOp{Format: format.Newest}}
	for _, namespace := range []string{"large", "small"} {
		for i, config := range []api.QueueConfig{
			{Filters: []string{"#"}},
			{Filters: []string{"t/1*", "t/12", "t/22"}},
			{Filters: []string{"t/2*"}, Order: api.OrderKey, TTL: time.Hour},
			{Filters: []string{"t/3*"}, MaxMessages: 100, Overflow: api.OverflowDropOldest},
			{Filters: []string{"t/4*"}, MaxMessages: 150},
		} {
			ops = append(ops, createQueueIn(namespace, fmt.Sprint("q", i), config))
		}
	}
	for _, r := range n.applyOps(ops...) {
		check(t, r.Err)
	}
	return n
}

func untidyPublish(r *rand.Rand, namespace string, count int) *machine.PublishOp {
	op := &machine.PublishOp{Namespace: inNamespace(namespace), Count: count, DedupWindow: time.Duration(r.IntN(2)) * time.Minute, Retains: r.IntN(2) == 0}
	var builder record.Builder
	for place := range count {
		m := record.Record{Place: place, Topic: fmt.Sprint("t/", r.IntN(41)), Key: fmt.Append(nil, r.IntN(50)), Value: make([]byte, 1+r.IntN(40))}
		if op.DedupWindow > 0 {
			m.DedupID = fmt.Sprint(r.IntN(count))
		}
		if op.Retains && r.IntN(10) == 0 {
			m.Envelope = envelope.Of(&api.Message{Retain: true})
		}
		builder.Add(&m)
	}
	op.Parts = []machine.Part{{Body: builder.AppendBody(nil, api.CompressionNone)}}
	return op
}

func otherWork(r *rand.Rand) machine.Op {
	switch r.IntN(6) {
	case 0:
		return &machine.PullOp{Queue: queue.ID(6 + r.IntN(5)), Consumer: "c", Limit: 20}
	case 1:
		return createQueueIn(fmt.Sprint("new", r.IntN(3)), fmt.Sprint(r.Int()), api.QueueConfig{Filters: []string{"#"}})
	case 2:
		return new(machine.ProducerIDOp)
	case 3:
		return &machine.AuditedOp{Event: machine.AuditEvent{Topic: api.AuditTopic, Value: []byte("{}"), Trail: api.TopicConfig{Partitions: 1}}}
	}
	return untidyPublish(r, "small", 1+r.IntN(200))
}

func outcome(r machine.Result) string {
	if r.Published != nil {
		return fmt.Sprint(r.Published.Results, r.Published.Refusals)
	}
	if r.Pulled != nil {
		return fmt.Sprint(len(r.Pulled.Grants), r.Pulled.Deadline)
	}
	return fmt.Sprint(r.Err, r.Number)
}

func TestWhatPassesALongEntryChangesNoResultAndNoState(t *testing.T) {
	passed := 0
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 0))
		leader, follower := twoTenants(t), twoTenants(t)
		leader.machine.LimitPages(1 << r.IntN(20))
		for range 2 {
			var large machine.Op = untidyPublish(r, "large", 3000)
			if seed%3 == 0 { // which the queue that is full makes go one by one
				large = &machine.PublishEachOp{PublishOp: *untidyPublish(r, "large", 3000)}
			}
			next := func(ops ...machine.Op) machine.Entry {
				return machine.Entry{Index: leader.machine.Applied() + 1, Time: leader.machine.Time().Add(time.Second), Ops: ops}
			}
			entries, effects := []machine.Entry{next(large, untidyPublish(r, "large", 10))}, []*machine.Effects{{}}
			entries[0].Long = true
			long, before := leader.machine.Begin(entries[0]), leader.machine.Steps()
			check(t, long.Apply(effects[0], func() {
				if steps := leader.machine.Steps() - before; steps > 4*machine.StepCost {
					t.Errorf("seed %d: %d steps came without a pause", seed, steps)
				}
				e, out := next(otherWork(r)), new(machine.Effects)
				if _, passes := long.Passes(e.Ops[0]); !passes {
					t.Fatalf("seed %d: a %T may not pass", seed, e.Ops[0])
				}
				check(t, leader.machine.Apply(e, out))
				entries, effects, before = append(entries, e), append(effects, out), leader.machine.Steps()
				passed++
			}))
			for i, e := range entries {
				data, _ := e.Encode(nil)
				for n, want := range follower.apply(data).Results {
					if got := effects[i].Results[n]; outcome(got) != outcome(want) {
						t.Fatalf("seed %d: a %T has %.300s, and in its order %.300s", seed, e.Ops[n], outcome(got), outcome(want))
					}
				}
			}
			got, want := leader.dump(), follower.dump()
			for key := range got {
				if got[key] != want[key] {
					t.Fatalf("seed %d: the key %q has %.300q, and in their order %.300q", seed, key, got[key], want[key])
				}
			}
			if len(got) != len(want) {
				t.Fatalf("seed %d: the state has %d keys, and in their order %d", seed, len(got), len(want))
			}
		}
	}
	if passed < 100 {
		t.Errorf("only %d operations have passed", passed)
	}
}

func TestWhatCouldTellTheOrderDoesNotPassALongEntry(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	from := func(client uint64, namespace string) *machine.PublishOp {
		op := untidyPublish(r, namespace, 1)
		op.Request = dedup.RequestID{ID: client, Sequence: 1}
		return op
	}
	create := createQueueIn("small", "more", api.QueueConfig{Filters: []string{"#"}})
	for _, c := range []struct {
		name        string
		long, later machine.Op
		passes      bool
	}{
		{"another namespace's publish", from(1, "large"), from(2, "small"), true},
		{"the same namespace's", from(1, "large"), from(2, "large"), false},
		{"the same client's", from(1, "large"), from(1, "small"), false},
		{"a pull of its queue", from(1, "large"), &machine.PullOp{Queue: 1}, false},
		{"an ack in its queue", from(1, "large"), &machine.TransactionOp{Settlements: []machine.QueueSettlement{{Queue: 99}, {Queue: 1}}}, false},
		{"a tick", from(1, "large"), &machine.TickOp{Queues: []queue.ID{6}}, false},
		{"a new queue", from(1, "large"), create, true},
		{"a new queue, while a will may delete one", &machine.WillOp{Publish: from(0, "large")}, create, false},
		{"a new namespace, while it may make its own", from(1, "unknown"), from(2, "other"), false},
		{"a publish, while it may make its namespace", from(1, "unknown"), from(2, "small"), true},
	} {
		n := twoTenants(t)
		if _, passes := n.machine.Begin(machine.Entry{Ops: []machine.Op{c.long}, Long: true}).Passes(c.later); passes != c.passes {
			t.Errorf("%s: passes is %v", c.name, passes)
		}
	}
}
