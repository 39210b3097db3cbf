package shard

import (
	"context"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Apply reads no segment, so when a queue's fair_by changes, a job reads the backlog and
// proposes each message's tenant. After a restart it begins again, and passes over those that have one.

const (
	// regroupStep is how many messages one step looks at.
	regroupStep = 2048
	// regroupPatience is how long a change of settings waits for that job.
	regroupPatience = 10 * time.Second
)

// startRegrouping starts a queue's job, if it needs one. The caller holds the lock.
func (s *Shard) startRegrouping(q machine.QueueView) {
	if !q.Regrouping() || q.Deleted() || s.regrouping[q.Queue] || s.running.Err() != nil {
		return
	}
	s.regrouping[q.Queue] = true
	s.workers.Go(func() {
		for again := false; s.running.Err() == nil; again = true {
			op := s.planPass(q.Queue)
			if op == nil {
				return
			}
			if again { // so that messages which keep coming back cannot keep it busy
				s.sleep(roundInterval)
			}
			if err := s.regroup(q.Queue, *op); err != nil && !machine.IsStale(err) && s.running.Err() == nil {
				s.logger.Warn("cannot find the tenants of a queue's backlog; trying again", "queue", q.Name(), "error", err)
			}
		}
	})
}

// planPass returns what the steps of the next pass share, or ends the job.
func (s *Shard) planPass(handle machine.Queue) (op *machine.RegroupOp) {
	s.locked(func(v View) {
		if q := v.Of(handle); q.Regrouping() && !q.Deleted() {
			op = &machine.RegroupOp{Queue: q.ID(), FairBy: q.Settings().FairBy}
		} else {
			delete(s.regrouping, handle)
		}
	})
	return op
}

// regroup makes one pass.
func (s *Shard) regroup(handle machine.Queue, pass machine.RegroupOp) error {
	begin := pass
	begin.Begins = true
	err := s.Do(s.running, &begin)
	for cursor := (queue.Cursor{}); err == nil && !cursor.Done(); {
		var lacking []queue.Entry
		err = s.Read(s.Provisional(s.running), func(v View) error {
			lacking = lackingTenants(v.Of(handle), &cursor)
			return nil
		})
		step := pass
		step.Runs, step.Ends = s.findTenants(pass.FairBy, lacking), cursor.Done()
		if err == nil && (len(step.Runs) > 0 || step.Ends) {
			err = s.Do(s.running, &step)
		}
	}
	return err
}

func lackingTenants(q machine.QueueView, cursor *queue.Cursor) (lacking []queue.Entry) {
	for left := regroupStep; left > 0; {
		e, ok := q.Next(cursor, queue.RegroupedStates, int32(left))
		if !ok {
			break
		}
		left -= max(int(e.Count), e.Weight())
		if q.LacksTenant(&e.Run) {
			lacking = append(lacking, e)
		}
	}
	return lacking
}

// findTenants takes a message that cannot be read for one that names no tenant.
func (s *Shard) findTenants(fairBy string, entries []queue.Entry) []queue.Regrouped {
	tenancy, reader := machine.TenancyOf(fairBy), s.Reader()
	runs := make([]queue.Regrouped, len(entries))
	for n := range entries {
		e := &entries[n]
		runs[n] = queue.Regrouped{At: e.Position(), Tenants: make([]queue.TenantHash, e.Count)}
		for i := range runs[n].Tenants {
			var m record.Record
			if block, index, err := reader.Find(e.Ref(i)); err == nil {
				block.Record(index, &m)
			}
			runs[n].Tenants[i] = machine.TenantOf(tenancy, &m)
		}
	}
	return runs
}

// AwaitRegrouping waits a while for a queue's backlog to have its tenants.
func (s *Shard) AwaitRegrouping(ctx context.Context, name machine.QueueName) {
	ctx, cancel := context.WithTimeout(s.Provisional(ctx), regroupPatience)
	defer cancel()
	for {
		var touched <-chan struct{}
		err := s.Read(ctx, func(v View) error {
			q, err := v.Namespace(name.Namespace).Queue(name.Name)
			if err == nil && v.Of(q).Regrouping() {
				touched = v.Touched(q)
			}
			return err
		})
		if err != nil || touched == nil {
			return
		}
		select {
		case <-touched:
		case <-ctx.Done():
		case <-s.running.Done():
		}
	}
}
