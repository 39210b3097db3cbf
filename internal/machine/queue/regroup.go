package queue

import (
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// A message's tenant is found as it arrives. When fair_by changes, those of the backlog are
// found anew by whoever can read the logs, in passes over the queue. A message that is leased
// is left alone, and calls for another pass if it comes back.

// RegroupedStates are those that a pass walks.
const RegroupedStates = UnfinishedStates &^ (1<<stateActive | 1<<stateDelayed)

// Regrouped is the tenants of neighbouring messages, from a position on.
type Regrouped struct {
	At      Cursor
	Tenants []TenantHash
}

// Code lists its fields.
func (r *Regrouped) Code(c *codec.Coder) {
	r.At.Code(c)
	codec.Slice(c, &r.Tenants, codec.Uint)
}

// Position returns that of the entry's first message.
func (e *Entry) Position() Cursor { return Cursor{e.state, e.at} }

// changeTenancy follows a change of fair_by to anything but none.
func (q *Queue) changeTenancy() {
	if q.fairness == nil {
		q.fairness = new(fairness)
	}
	f := q.fairness
	f.generation = f.generation%generationMask + 1
	f.regrouping, f.missed = q.Unfinished() > 0, true
}

// Regrouping reports whether the queue needs a pass.
func (q *Queue) Regrouping() bool { return q.Config.FairBy != "" && q.fairness.regrouping }

// LacksTenant reports whether a fair queue's run has yet to be given its tenants.
func (q *Queue) LacksTenant(run *Run) bool {
	return q.Config.FairBy != "" && uint8(run.Tenant&generationMask) != q.fairness.generation
}

// BeginPass and EndPass enclose a pass of a fair queue.
func (q *Queue) BeginPass() {
	q.fairness.missed = false
	q.touch()
}

// EndPass ends the regrouping, unless the pass may have missed a message.
func (q *Queue) EndPass() {
	q.fairness.regrouping = q.fairness.missed
	q.touch()
}

// Regroup gives tenants to those of the messages that are still where they were found.
func (q *Queue) Regroup(r Regrouped) {
	q.touch()
	for i, tenant := range r.Tenants {
		at := place{r.At.at.rank, r.At.at.seq + Seq(i)}
		e, ok := q.Next(&Cursor{r.At.state, at}, RegroupedStates&(1<<r.At.state), 1)
		if ok && e.at == at && q.LacksTenant(&e.Run) {
			run := q.take(&e)
			run.Tenant = q.stamp(tenant)
			q.shelf(e.shelf).insert(at.rank, run)
		}
	}
}
