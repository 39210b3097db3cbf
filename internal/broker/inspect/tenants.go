package inspect

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
)

// maxTenantNameBytes is as much of a name as a list shows.
const maxTenantNameBytes = 1024

// Census is the tenants of one shard's queue whose hashes follow a cursor, up to Last.
type Census struct {
	Tenants map[queue.TenantHash]api.Tenant
	Last    queue.TenantHash
}

// PageOfTenants adds up those of a queue's slices, as far as all have counted.
func PageOfTenants(all []Census, limit int) api.TenantPage {
	last, sums := queue.TenantHash(math.MaxUint64), map[queue.TenantHash]api.Tenant{}
	for _, c := range all {
		last = min(last, c.Last)
		for hash, t := range c.Tenants {
			s := sums[hash]
			sums[hash] = api.Tenant{Name: t.Name, Scheduled: s.Scheduled + t.Scheduled, Pending: s.Pending + t.Pending, Active: s.Active + t.Active, Delayed: s.Delayed + t.Delayed, Failed: s.Failed + t.Failed}
		}
	}
	hashes := slices.Sorted(maps.Keys(sums))
	if len(hashes) > limit {
		last = min(last, hashes[limit-1])
	}
	page := api.TenantPage{Tenants: []api.Tenant{}}
	for _, hash := range hashes {
		if hash <= last {
			page.Tenants = append(page.Tenants, sums[hash])
		}
	}
	if last != math.MaxUint64 {
		page.NextCursor = strconv.FormatUint(uint64(last), 36)
	}
	return page
}

// Tenants counts a page of a fair queue's, in the order of their hashes. Nothing is stored for
// a tenant, so each page takes a walk over the queue. The options' limit is not zero.
func (in *Inspector) Tenants(ctx context.Context, name machine.QueueName, o api.TenantOptions, shows func(*api.Record) bool) (page Census, err error) {
	after, err := strconv.ParseUint(cmp.Or(o.Cursor, "0"), 36, 64)
	if err != nil {
		return page, api.ErrInvalid.Withf("the cursor is not one that a list of tenants has given: pass next_cursor as it is")
	}
	c := census{after: queue.TenantHash(after), last: math.MaxUint64, limit: o.Limit, found: map[queue.TenantHash]*counted{}}
	var fairBy string
	for !c.cursor.Done() {
		err := in.viewQueue(ctx, name, func(_ shard.View, q machine.QueueView) {
			fairBy = q.Settings().FairBy
			c.step(q)
		})
		if err != nil || fairBy == "" {
			return Census{Last: math.MaxUint64}, err
		}
		if len(c.found) > 2*c.limit {
			c.trim()
		}
	}
	page.Tenants = map[queue.TenantHash]api.Tenant{}
	tenancy, reader := machine.TenancyOf(fairBy), in.shard.Reader()
	for _, hash := range c.trim() {
		tenant := c.found[hash]
		// One whose message has gone meanwhile, or is damaged, has no name to tell.
		block, i, err := reader.Find(tenant.newest)
		if err != nil {
			continue
		}
		var r api.Record
		block.Export(i, tenant.newest.Source, &r)
		if shows(&r) {
			whole := tenancy.Of(r.Topic, r.Key, r.Headers)
			tenant.Name = strings.Clone(strings.ToValidUTF8(whole[:min(len(whole), maxTenantNameBytes)], "\uFFFD"))
			page.Tenants[hash] = tenant.Tenant
		}
	}
	page.Last = c.last
	return page, nil
}

// census counts the messages of the tenants with the lowest hashes after one.
type census struct {
	cursor queue.Cursor
	// last falls as it turns out that there are more than limit.
	after, last queue.TenantHash
	limit       int
	found       map[queue.TenantHash]*counted
}

type counted struct {
	api.Tenant
	newest queue.Ref
}

func (c *census) step(q machine.QueueView) {
	for work := 0; work < 4*browseStep; {
		e, ok := q.Next(&c.cursor, queue.UnfinishedStates, math.MaxInt32)
		if !ok {
			return
		}
		work += e.Weight()
		if hash := e.Tenant.Plain(); hash > c.after && hash <= c.last && !q.LacksTenant(&e.Run) {
			c.count(hash, &e)
		}
	}
}

func (c *census) count(hash queue.TenantHash, e *queue.Entry) {
	t := c.found[hash]
	if t == nil {
		t = new(counted)
		c.found[hash] = t
	}
	switch e.State() {
	case api.StateScheduled:
		t.Scheduled++
	case api.StatePending:
		t.Pending++
	case api.StateActive:
		t.Active++
	case api.StateDelayed:
		t.Delayed++
	default:
		t.Failed++
	}
	// A leased message is the likeliest to be gone before its name is read.
	if t.newest == (queue.Ref{}) || e.State() != api.StateActive {
		t.newest = e.Ref(0)
	}
}

// trim forgets all tenants past the limit, and returns the rest in order.
func (c *census) trim() []queue.TenantHash {
	hashes := slices.Sorted(maps.Keys(c.found))
	if len(hashes) <= c.limit {
		return hashes
	}
	for _, hash := range hashes[c.limit:] {
		delete(c.found, hash)
	}
	c.last = hashes[c.limit-1]
	return hashes[:c.limit]
}
