package queue

import (
	"github.com/cespare/xxhash/v2"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// In a fair queue, each ready message also stands in a line of its priority and tenant. The
// ready shelf stays in the order of arrival, so all but a pull is as in any queue. A pull goes
// round the lines of the highest priority, and takes the first message of each. The lines are
// paged, and nothing else is kept of a tenant that has no message out.

// TenantHash stands for a message's tenant. Its low bits are the generation of the fair_by
// by which that was found, once a queue has the message. Zero stands for none.
type TenantHash uint64

const (
	tenantBits     = 60
	generationMask = 1<<8 - 1
)

// HashTenant returns the hash of a tenant's name, which may be empty.
func HashTenant(name string) TenantHash {
	return TenantHash(xxhash.Sum64String(name)>>(64-tenantBits))&^generationMask | (generationMask + 1)
}

// Plain returns the hash without its generation.
func (t TenantHash) Plain() TenantHash { return t &^ generationMask }

// fairness is the state of a queue that is fair, or has been.
type fairness struct {
	// generation changes with fair_by, and is never zero.
	generation uint8
	// served has, for each priority, the tenant whose turn was last.
	served [api.MaxPriority + 1]TenantHash
	// capped reports that every tenant with a ready message was at max_active_each, and
	// that nothing has changed since.
	capped bool
	// regrouping reports that messages may have tenants of another generation: see [Queue.Regroup].
	// missed reports that one has become pending since the last pass began.
	regrouping, missed bool
}

func codeFairness(c *codec.Coder, field **fairness) {
	present := *field != nil
	codec.Bool(c, &present)
	if !present {
		return
	}
	if c.Reading() {
		*field = new(fairness)
	}
	f := *field
	codec.Uint(c, &f.generation)
	for i := range f.served {
		codec.Uint(c, &f.served[i])
	}
	codec.Bool(c, &f.capped)
	codec.Bool(c, &f.regrouping)
	codec.Bool(c, &f.missed)
}

// uncap lets the next pull look again. It is safe on nil.
func (f *fairness) uncap() {
	if f != nil {
		f.capped = false
	}
}

// stamp gives the hash of a new message's tenant the queue's generation.
func (q *Queue) stamp(tenant TenantHash) TenantHash {
	if tenant == 0 || tenant&generationMask != 0 || q.Config.FairBy == "" {
		return 0
	}
	return tenant | TenantHash(q.fairness.generation)
}

func (q *Queue) turns() lines { return lines{paged[place]{q, tenantLines, &lineFormat}} }

func turnRank(priority uint8, tenant TenantHash) uint64 {
	return priorityRank(priority)<<tenantBits | uint64(tenant)
}

// turnPlace is where a ready message stands in the tenants' lines.
func turnPlace(run *Run) place { return place{turnRank(run.Priority, run.Tenant), run.seq} }

// joinTurns follows a message's arrival on the ready shelf.
func (q *Queue) joinTurns(run *Run) {
	q.turns().insert(turnPlace(run))
	if q.fairness.capped && q.roomFor(run.Tenant) > 0 {
		q.fairness.capped = false
	}
}

// nextInTurn returns the ready run that a fair queue hands out next, or nil if every tenant
// is at its cap. It passes over no more tenants than have a lease.
func (q *Queue) nextInTurn() *Run {
	turns, f := q.turns(), q.fairness
	if turns.size() < q.sizes[ready] {
		// Some have no tenant yet, and wait for theirs unless they are all that there is to do.
		front := q.shelf(ready).front()
		if first, ok := turns.from(place{}); front.Tenant == 0 && (!ok || front.rank < first.rank>>tenantBits) {
			return front
		}
	}
	for first := q.shelf(ready).front(); first != nil; first = q.shelf(ready).seek(place{rank: first.rank + 1}) {
		rank := first.rank
		priority := api.MaxPriority - uint8(rank)
		last := turnRank(priority, f.served[priority])
		at, found := q.firstWithRoom(last+1, (rank+1)<<tenantBits)
		if !found {
			at, found = q.firstWithRoom(rank<<tenantBits, last+1)
		}
		if found {
			return q.shelf(ready).seek(place{rank, at.seq})
		}
	}
	f.capped = true
	return nil
}

// firstWithRoom returns the front of the first line, of those in a range, whose tenant is below its cap.
func (q *Queue) firstWithRoom(from, end uint64) (place, bool) {
	turns := q.turns()
	for at, ok := turns.from(place{rank: from}); ok && at.rank < end; at, ok = turns.from(place{rank: at.rank + 1}) {
		if q.roomFor(TenantHash(at.rank&(1<<tenantBits-1))) > 0 {
			return at, true
		}
		q.store.visited++
	}
	return place{}, false
}

// roomFor returns how many more of a tenant's messages may be active.
func (q *Queue) roomFor(tenant TenantHash) int64 {
	limit := int64(slice.Share(q.store.Slice, q.Config.MaxActiveEach))
	if limit <= 0 || tenant == 0 {
		return noLimit
	}
	return limit - q.leases.activeOf(tenant)
}

// activeOf counts a tenant's active messages. The counts are kept from the first time that one is needed.
func (ls *leases) activeOf(tenant TenantHash) int64 {
	if ls.byTenant == nil && ls.active > 0 {
		ls.byTenant = map[TenantHash]int64{}
		for i := range ls.list {
			if l := &ls.list[i]; l.state == stateActive {
				ls.byTenant[l.Tenant] += int64(l.Count)
			}
		}
	}
	return ls.byTenant[tenant]
}

// countTenant counts an active lease in or out.
func (ls *leases) countTenant(l *lease, sign int64) {
	ls.byTenant[l.Tenant] += sign * int64(l.Count)
	if ls.byTenant[l.Tenant] == 0 {
		delete(ls.byTenant, l.Tenant)
	}
}
