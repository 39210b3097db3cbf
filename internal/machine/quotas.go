package machine

import (
	"maps"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// SetQuotasOp replaces those of a namespace, which it creates if need be.
type SetQuotasOp struct {
	Namespace NamespaceRef
	Quotas    api.Quotas
}

func (op *SetQuotasOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	accounts.CodeQuotas(c, &op.Quotas)
}

func (op *SetQuotasOp) apply(m *Machine) error {
	s, err := m.ensureNamespace(op.Namespace)
	if err != nil {
		return err
	}
	s.quotas = op.Quotas
	m.saveNamespace(s)
	m.listQuotas(s.name, s.quotas)
	return nil
}

type listedQuotas struct{ whole, share api.Quotas }

// listQuotas replaces the map that publishers read, so that they need no lock.
func (m *Machine) listQuotas(namespace string, quotas api.Quotas) {
	if quotas == (Catalog{m}).Quotas(namespace) {
		return
	}
	all := map[string]listedQuotas{}
	if old := m.quotas.Load(); old != nil {
		maps.Copy(all, *old)
	}
	all[namespace] = listedQuotas{quotas, setting.ShareOfQuotas(quotas, m.slice)}
	if quotas == (api.Quotas{}) {
		delete(all, namespace)
	}
	m.quotas.Store(&all)
}

// Quotas returns a namespace's. It needs no lock.
func (c Catalog) Quotas(namespace string) api.Quotas { return c.m.listed(namespace).whole }

// ShareOfQuotas returns the part of them that this shard holds its clients to. It needs no lock.
func (c Catalog) ShareOfQuotas(namespace string) api.Quotas { return c.m.listed(namespace).share }

func (m *Machine) listed(namespace string) listedQuotas {
	if all := m.quotas.Load(); all != nil {
		return (*all)[namespace]
	}
	return listedQuotas{}
}

// CountQueues counts all of them.
func (n Namespace) CountQueues() int { return n.state.queues.Len() }

// RetainedBytes returns the size of a namespace's retained messages.
func (v View) RetainedBytes(n Namespace) int64 { return v.m.retained.Bytes(n.ID()) }

// RetainedBytesBy returns the size of those that one user has published.
func (v View) RetainedBytesBy(n Namespace, user string) int64 {
	return v.m.retained.BytesBy(n.ID(), user)
}

// CreatedBy counts the queues that a user has made, in all namespaces.
func (v View) CreatedBy(user string) int { return v.m.createdBy[user] }

// Creator is the user who makes a queue, with its quota of them. It is zero for an admin.
type Creator struct {
	Name  string
	Quota int
}

func (r *Creator) code(c *codec.Coder) {
	codec.String(c, &r.Name)
	codec.Int(c, &r.Quota)
}

// checkQuotas refuses one queue more than the namespace or the creator may have.
func (op *CreateQueueOp) checkQuotas(m *Machine) error {
	const full = "%s %q has reached its quota of %s: delete one, or have an admin raise the quota"
	s := m.namespace(op.Namespace.Name)
	switch _, exists := s.queues.Get(op.Name); {
	case exists:
	case op.Name == api.UndeliveredQueue && m.slice.IsWide(): // or the letters behind its first would wait for good
	case s.quotas.Queues > 0 && s.queues.Len() >= s.quotas.Queues:
		return api.ErrQuotaExceeded.Withf(full, "namespace", s.name, plural.Count(s.quotas.Queues, "queue"))
	case op.Creator.Quota > 0 && m.createdBy[op.Creator.Name] >= op.Creator.Quota:
		return api.ErrQuotaExceeded.Withf(full, "user", op.Creator.Name, plural.Count(op.Creator.Quota, "queue"))
	}
	return nil
}

func (m *Machine) countCreated(q *queueState, change int) {
	if q.creator == "" {
		return
	}
	if m.createdBy == nil {
		m.createdBy = map[string]int{}
	}
	m.createdBy[q.creator] += change
	if m.createdBy[q.creator] == 0 {
		delete(m.createdBy, q.creator)
	}
}
