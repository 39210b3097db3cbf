package brokertest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
)

// round pulls one at a time, and checks the values in any order.
func (q *mailbox) round(want string) (deliveries []api.Delivery) {
	q.b.t.Helper()
	for range strings.Fields(want) {
		deliveries = append(deliveries, must(q.Pull(ctx, api.PullOptions{}))...)
	}
	slices.SortFunc(deliveries, func(a, b api.Delivery) int { return slices.Compare(a.Value, b.Value) })
	q.b.want("a round of "+q.Name(), delivered(deliveries), want)
	return deliveries
}

// sendAs publishes each value with its first letter as its key, its header "tenant" and its topic's second level.
func (b *rig) sendAs(priority int, values ...string) []api.PublishResult {
	messages := make([]api.Message, len(values))
	for i, value := range values {
		tenant := value[:1]
		messages[i] = api.Message{Topic: "jobs/" + tenant, Key: []byte(tenant), Headers: api.Headers{{Key: "tenant", Value: tenant}}, Value: []byte(value), Priority: priority}
	}
	return must(b.PublishBatch(ctx, messages))
}

var allJobs = []string{"jobs/#"}

func TestTenantsTakeTurnsWithinAPriority(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneOrder)
		for i, fairBy := range []string{"key", "header:tenant", "level:2"} {
			b.queue(fmt.Sprint("q", i), api.QueueConfig{Filters: allJobs, FairBy: fairBy})
		}
		last := b.sendAs(0, "a1", "a2", "a3", "a4", "b1", "b2", "c1")[5]
		b.send("jobs", "nobody's")
		b.sendAs(5, "a8", "a9", "c9")
		b.mentions(must(b.Why(ctx, api.WhyQuery{ID: last.ID})).Queues[0].Summary, `behind 1 more of tenant "b"`)
		for _, q := range b.queues {
			for _, round := range []string{"a8 c9", "a9", "a1 b1 c1 nobody's", "a2 b2", "a3", "a4"} {
				q.round(round)
			}
		}
	})
}

func TestATenantAtItsCapHoldsUpNoOther(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Filters: allJobs, FairBy: "key", MaxActiveEach: 2, Lease: time.Hour})
		b.sendAs(0, "a1", "a2", "a3", "a4", "a5")
		out := q.takeAll("a1 a2")
		b.sendAs(0, "b1")
		q.complete(q.takeAll("b1")...)
		b.restart(time.Second)
		waiting := q.await("")
		pass(time.Second)
		q.complete(out[0])
		b.want("once one is completed", delivered(must(waiting())), "a3")
		q.takeAll("")
		check(q.alter(func(c *api.QueueConfig) { c.MaxActiveEach = 3 }))
		q.takeAll("a4")
	})
}

func TestFairnessCombinesWithOrderByKeyDelaysExpiryAndDrops(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneLimit)
		q := b.queue("q", api.QueueConfig{Filters: allJobs, FairBy: "level:2", Order: api.OrderKey, MaxMessages: 7, Overflow: api.OverflowDropOldest})
		b.sendKeyed("jobs/a", "w0", "x1", "x2", "y1")
		b.sendKeyed("jobs/b", "z1", "z2")
		b.publish(api.Message{Topic: "jobs/c", Value: []byte("brief"), TTL: time.Second})
		b.publish(api.Message{Topic: "jobs/d", Value: []byte("late"), DeliverAfter: time.Minute})
		pass(2 * time.Second)
		q.has("scheduled=1 pending=5 blocked=2 expired=1 dropped=1")
		out := q.round("x1 z1")
		q.takeAll("y1")
		q.complete(out[1])
		check(q.Fail(ctx, api.Failure{RetryAfter: 58 * time.Second}, out[0].Receipt))
		pass(58 * time.Second)
		q.round("late x1 z2")
		b.want("purged", must(q.Purge(ctx, api.PurgeOptions{All: true, State: api.StatePending})), int64(1))
	})
}

func TestChangingFairByRegroupsTheBacklog(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.needs(oneOrder)
		q := b.queue("q", api.QueueConfig{Filters: allJobs})
		b.sendAs(0, slices.Concat([]string{"d1"}, slices.Repeat([]string{"a"}, 5000), []string{"b1", "b2"})...)
		b.publish(api.Message{Topic: "jobs/c", Value: []byte("c1"), DeliverAfter: time.Second})
		out := q.take("d1")
		check(q.alter(func(c *api.QueueConfig) { c.FairBy = "level:2" }))
		check(q.Release(ctx, out[0].Receipt))
		b.restart(0)
		pass(3 * time.Second)
		q.complete(q.round("a b1 c1 d1")...)
		b.sendKeyed("jobs/a", "e1")
		check(q.alter(func(c *api.QueueConfig) { c.FairBy = "key" }))
		q.round("a b2 e1")
		b.sendAs(0, "f1")
		check(q.alter(func(c *api.QueueConfig) { c.FairBy = "" }))
		q.take("a a a")
	})
}

func TestTenantsAreListedInPages(t *testing.T) {
	each(t, func(b *rig) {
		plain := b.queue("plain", api.QueueConfig{Filters: allJobs})
		q := b.queue("q", api.QueueConfig{Filters: allJobs, FairBy: "key"})
		b.sendAs(0, "a1", "a2")
		q.failForGood("no", q.take("a1")...)
		q.take("a2")
		b.sendAs(0, "a3", "b1", "b2", "c1", "d1", "e1")
		b.want("those of a plain queue", len(must(plain.Tenants(ctx, api.TenantOptions{})).Tenants), 0)
		var all []api.Tenant
		for options, more := (api.TenantOptions{Limit: 2}), true; more; more = options.Cursor != "" {
			page := must(q.Tenants(ctx, options))
			all, options.Cursor = append(all, page.Tenants...), page.NextCursor
		}
		slices.SortFunc(all, func(a, b api.Tenant) int { return strings.Compare(a.Name, b.Name) })
		b.want("the tenants", all, []api.Tenant{
			{Name: "a", Pending: 1, Active: 1, Failed: 1}, {Name: "b", Pending: 2}, {Name: "c", Pending: 1}, {Name: "d", Pending: 1}, {Name: "e", Pending: 1},
		})
	})
}
