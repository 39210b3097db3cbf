package broker_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/test/capped"
)

// times calls one with each number, on enough goroutines to share commits.
func times(count int, one func(n int)) {
	const workers = 100
	var running sync.WaitGroup
	for first := range workers {
		running.Go(func() {
			for n := first; n < count; n += workers {
				one(n)
			}
		})
	}
	running.Wait()
}

func bindMany(r *rig, space api.Broker, count int) {
	must(space.CreateQueue(r.ctx, "q", api.QueueConfig{}))
	ok(space.Exchanges().Ensure(r.ctx, "x", api.ExchangeConfig{}))
	times(count, func(n int) { ok(space.Exchanges().Bind(r.ctx, "x", api.Binding{Queue: "q", Key: fmt.Sprint(n)})) })
}

func TestABatchOfMixedTopicsCostsEachOfManyQueuesLittle(t *testing.T) {
	capped.To(t, 128<<20)
	synctest.Test(t, func(t *testing.T) {
		const queues, count = 1000, 20_000
		r := newHost(t, broker.Options{}).open()
		must(r.CreateTopic(r.ctx, "fan", api.TopicConfig{Partitions: 3}))
		times(queues, func(n int) { must(r.CreateQueue(r.ctx, fmt.Sprint(n), api.QueueConfig{Filters: []string{"fan/#"}})) })
		batch := make([]api.Message, count)
		for n := range batch {
			batch[n] = api.Message{Topic: fmt.Sprint("fan/", n), Key: fmt.Append(nil, n)}
		}
		r.within(2*count+10*queues, "publishing", func() { must(r.PublishBatch(r.ctx, batch)) })
	})
}

func TestAnExchangeOfManyBindingsIsDeletedInSteps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{}).open()
		bindMany(r, r, 5000)
		if got := must(r.Exchanges().Bindings(r.ctx, "x")); len(got) != 5000 {
			t.Errorf("%d bindings are listed", len(got))
		}
		r.within(2*machine.StepCost, "deleting", func() { ok(r.Exchanges().Delete(r.ctx, "x", api.DeleteExchangeOptions{})) })
		if _, err := r.Exchanges().Get(r.ctx, "x"); !errors.Is(err, api.ErrNotFound) {
			t.Errorf("the exchange gives %v", err)
		}
	})
}

func TestKafkaMembersCannotFillTheMemoryWithWhatTheySay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{Limits: api.Limits{MemoryBytes: 128 << 20}}).open()
		join := func(name string, metadata []byte) (err error) {
			g := r.broker.Guard(r.broker.Auth().Owner(), "").KafkaGroup(name)
			c := group.Candidate{Kind: "other", Protocols: []group.Protocol{{Name: "p", Metadata: metadata}}, Session: time.Minute, RebalanceTimeout: time.Minute}
			c.ID = must(g.Invite(r.ctx, c))
			_, err = g.Join(r.ctx, c)
			return err
		}
		large, joined := make([]byte, 1_000_000), 0
		for joined < 100 && join(fmt.Sprint(joined), large) == nil {
			joined++
		}
		if joined != 16 {
			t.Errorf("%d members of a megabyte have joined", joined)
		}
		ok(join("usual", large[:1000]))
		pass(2 * time.Minute)
		ok(join("later", large))
	})
}

func TestANamespacesSchedulesExchangesAndSchemasAreDeletedInSteps(t *testing.T) {
	for kind, add := range map[string]func(r *rig, space api.Broker, name string){
		"schedules": func(r *rig, space api.Broker, name string) {
			must(space.Schedules().Set(r.ctx, name, api.ScheduleConfig{Cron: "@every 9h", Message: api.Message{Topic: "t"}}))
		},
		"exchanges": func(r *rig, space api.Broker, name string) {
			ok(space.Exchanges().Ensure(r.ctx, name, api.ExchangeConfig{}))
		},
		"schemas": func(r *rig, space api.Broker, name string) { must(space.Schemas().Register(r.ctx, name, "true")) },
	} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const count = 3000
				r := newHost(t, broker.Options{}).open()
				times(count, func(n int) { add(r, r.broker.Namespace("large"), fmt.Sprint(n)) })
				r.within(count-1, "deleting", func() { ok(r.DeleteNamespace(r.ctx, "large")) })
				if got := must(r.Namespaces(r.ctx)); len(got) != 1 {
					t.Errorf("%q are left", got)
				}
			})
		})
	}
}

func TestListsAreChargedAsTheyAreBuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{}).open()
		bindMany(r, r, 500)
		must(r.Schedules().Set(r.ctx, "s", api.ScheduleConfig{Cron: "@every 9h", Message: numbered(0, 100<<10)}))
		ctx := budget.With(r.ctx, budget.NewPool(64<<10).NewRequest(nil))
		_, ofBindings := r.Exchanges().Bindings(ctx, "x")
		_, ofSchedules := r.Schedules().List(ctx, api.Page{})
		for i, err := range []error{ofBindings, ofSchedules} {
			if !errors.Is(err, api.ErrTooLarge) {
				t.Errorf("list %d gives %v", i, err)
			}
		}
	})
}

func TestSchedulesAreHeldToTheReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newHost(t, broker.Options{MinFree: 1 << 62}).open()
		var err error
		for n := 0; n < 20 && err == nil; n++ {
			_, err = r.Schedules().Set(r.ctx, fmt.Sprint(n), api.ScheduleConfig{Cron: "@every 9h", Message: numbered(n, 200<<10)})
		}
		if !errors.Is(err, api.ErrDiskFull) {
			t.Errorf("4 MB of schedules below the reserve give %v", err)
		}
		ok(r.Schedules().Delete(r.ctx, "0"))
	})
}
