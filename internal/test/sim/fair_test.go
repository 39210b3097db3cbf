package sim

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/api"
	machinequeue "github.com/fanlog/fanlog/internal/machine/queue"
)

// Tenants take their turns in the order of their hashes.
type turns [api.MaxPriority + 1]machinequeue.TenantHash

// maybeFair is for a new queue. A change of fair_by has a test of its own, beside those of push.
func (s *simulation) maybeFair(c *api.QueueConfig) {
	if s.oneIn(3) {
		c.FairBy, c.MaxActiveEach = pick(s, "key", "header:h"), pick(s, 0, 0, 1, 3)
	}
}

func (q *queue) tenantOf(e *entry) machinequeue.TenantHash {
	if q.config.FairBy == "key" {
		return machinequeue.HashTenant(string(e.key))
	}
	return machinequeue.HashTenant(e.Headers.Get("h"))
}

// atCap reports whether an entry's tenant may have no more active.
func (q *queue) atCap(e *entry) bool {
	if q.config.MaxActiveEach == 0 {
		return false
	}
	others := slices.DeleteFunc(q.list(api.StateActive), func(other *entry) bool { return q.tenantOf(other) != q.tenantOf(e) })
	return len(others) >= q.config.MaxActiveEach
}

// nextInTurn is next for a fair queue.
func (q *queue) nextInTurn() *entry {
	ready := slices.DeleteFunc(q.list(api.StatePending), func(e *entry) bool { return e.blocked() || q.atCap(e) })
	if len(ready) == 0 {
		return nil
	}
	distance := func(e *entry) machinequeue.TenantHash { return q.tenantOf(e) - q.served[e.Priority] - 1 }
	return slices.MinFunc(ready, func(a, b *entry) int { return cmp.Or(b.Priority-a.Priority, cmp.Compare(distance(a), distance(b))) })
}
