package machine

import (
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// RegroupOp is a step of a pass that gives a fair queue's backlog its tenants. It is stale if
// the queue has gone, or is no longer fair by what they were found by.
type RegroupOp struct {
	Queue  queue.ID
	FairBy string
	Runs   []queue.Regrouped
	// Begins comes before the pass has looked at any message, and Ends after the last.
	Begins, Ends bool
}

func (op *RegroupOp) code(c *codec.Coder) {
	codec.Uint(c, &op.Queue)
	codec.String(c, &op.FairBy)
	codec.Slice(c, &op.Runs, func(c *codec.Coder, r *queue.Regrouped) { r.Code(c) })
	codec.Bool(c, &op.Begins)
	codec.Bool(c, &op.Ends)
}

func (op *RegroupOp) apply(m *Machine) error {
	q := m.named(op.Queue)
	if q == nil || op.FairBy == "" || q.Config.FairBy != op.FairBy {
		return ErrStale
	}
	if op.Begins {
		q.BeginPass()
	}
	for _, run := range op.Runs {
		q.Regroup(run)
		m.queueStore.Trim()
	}
	if op.Ends {
		q.EndPass()
	}
	m.touch(q)
	return nil
}

// TenancyOf reads a fair_by, which was checked when it was set.
func TenancyOf(fairBy string) setting.Tenancy {
	tenancy, _ := setting.ParseTenancy(fairBy)
	return tenancy
}

// TenantOf returns the hash of a message's tenant.
func TenantOf(tenancy setting.Tenancy, r *record.Record) queue.TenantHash {
	if tenancy.ByKey() {
		return queue.HashTenant(string(r.Key)) // here, a short key is not copied to the heap
	}
	return queue.HashTenant(tenancy.Of(r.Topic, nil, r.Headers))
}
