package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/accounts"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// The control state is what all shards go by: the accounts, and the placement map. It is changed
// in shard 0. Each node of a cluster that uses the map keeps a copy, in a machine that has nothing else.

var (
	placementKey    = state.Meta.Key().Text("placement")
	controlIndexKey = state.Meta.Key().Text("control index")
)

func (m *Machine) loadControl() {
	var saved placement.Map
	m.state.Load(placementKey, saved.Code)
	m.placement.Store(saved.Sealed())
	m.state.Load(controlIndexKey, m.codeControlIndex)
}

func (m *Machine) codeControlIndex(c *codec.Coder) { codec.Uint(c, &m.controlIndex) }

func (m *Machine) setControlIndex(index journal.Index) {
	m.controlIndex, m.out.Control = index, true
	m.state.Save(controlIndexKey, m.codeControlIndex)
}

func (m *Machine) setPlacement(to *placement.Map) {
	m.state.Save(placementKey, to.Code)
	m.placement.Store(to.Sealed())
}

// Placement returns the map. It needs no lock.
func (c Catalog) Placement() *placement.Map { return c.m.placement.Load() }

// PlaceOp replaces the map with its next version, or else is stale. The namespace of a new shard
// must not exist, unless it is the default one and empty.
type PlaceOp struct {
	Map placement.Map
	// Limit is that on namespaces.
	Limit int
}

func (op *PlaceOp) code(c *codec.Coder) {
	codec.Int(c, &op.Limit)
	codec.Nested(c, op.Map.Code)
}

func (op *PlaceOp) apply(m *Machine) error {
	old := m.placement.Load()
	if op.Map.Version != old.Version+1 {
		return ErrStale
	}
	takesDefault := false
	for _, s := range op.Map.Shards {
		if s.ID == placement.Root || old.Shard(s.ID) != nil {
			continue
		}
		if before := old.Locate(s.Keeps()); before != placement.Root && op.Map.Shard(before) == nil {
			continue // its creation begins again, on other nodes
		}
		if ids := old.ShardsOf(s.Namespace); s.Slice.IsWide() && len(ids) == s.Slice.Width && ids[s.Slice.Index] == placement.Lost {
			continue // its folder has been found
		}
		if err := m.mayPlace(s.Namespace, op.Limit); err != nil {
			return err
		}
		takesDefault = takesDefault || s.Namespace == api.DefaultNamespace
	}
	if takesDefault {
		if err := (&DeleteNamespaceOp{api.DefaultNamespace}).apply(m); err != nil {
			return err
		}
	}
	m.setPlacement(&op.Map)
	m.setControlIndex(m.applied)
	return nil
}

func (m *Machine) mayPlace(name string, limit int) error {
	s := m.namespaces[name]
	switch {
	case s != nil && name == api.DefaultNamespace && m.isEmpty(s):
		return nil
	case s != nil && name == api.DefaultNamespace:
		return api.ErrExists.Withf("namespace %q can be given a shard only while it is empty: delete what is in it, or use another name", name)
	case s != nil || m.placement.Load().Locate(name) != placement.Root:
		return api.ErrExists.Withf("namespace %q exists already, and its shards are fixed: use another name", name)
	}
	return m.mayAddNamespace(NamespaceRef{name, limit})
}

// MayPlace tells why a namespace could not be given a shard.
func (v View) MayPlace(name string, limit int) error { return v.m.mayPlace(name, limit) }

func (m *Machine) isEmpty(s *namespaceState) bool {
	objects := s.queues.Len() + s.topics.Len() + s.groups.Len() + s.schedules.wakeAt.Len() + len(s.schemas.Subjects(true))
	for name, x := range s.exchanges().byName.Scan {
		if !IsBuiltInExchange(name) || x.bindings.Len() > 0 {
			return false
		}
	}
	return objects == 0 && m.retained.Bytes(s.id()) == 0 && s.quotas == api.Quotas{}
}

// CreateNamespaceOp creates one in shard 0.
type CreateNamespaceOp struct{ Namespace NamespaceRef }

func (op *CreateNamespaceOp) code(c *codec.Coder) { op.Namespace.code(c) }

func (op *CreateNamespaceOp) apply(m *Machine) error {
	if name := op.Namespace.Name; m.namespaces[name] != nil || m.placement.Load().Locate(name) != placement.Root {
		return api.ErrExists.Withf("namespace %q exists already: use it, or choose another name", name)
	}
	_, err := m.ensureNamespace(op.Namespace)
	return err
}

// Control is the control state at one moment. Its zero value is none.
type Control struct {
	// Index is that of shard 0's entry which has last changed it, since the map was first used.
	Index     journal.Index
	Placement *placement.Map
	accounts  accounts.Frozen
}

// Control returns the present one.
func (v View) Control() Control {
	return Control{v.m.controlIndex, v.m.placement.Load(), v.m.accounts.Freeze()}
}

// ControlIndex is its index alone.
func (v View) ControlIndex() journal.Index { return v.m.controlIndex }

// Since returns what brings a copy of an earlier state of the same machine, or of the zero one, to this.
func (c Control) Since(old Control) *CopyControlOp {
	op := &CopyControlOp{From: old.Index, To: c.Index, Accounts: c.accounts.Since(old.accounts)}
	if c.Placement != old.Placement {
		op.Placement = *c.Placement
	}
	return op
}

// CopyControlOp brings a node's copy up to date. It is stale unless it is whole or follows on.
type CopyControlOp struct {
	From, To journal.Index
	Accounts accounts.Changes
	// Placement is unused if it has not changed.
	Placement placement.Map
}

// Code lists the fields, which also travel between nodes.
func (op *CopyControlOp) Code(c *codec.Coder) { op.code(c) }

func (op *CopyControlOp) code(c *codec.Coder) {
	codec.Uint(c, &op.From)
	codec.Uint(c, &op.To)
	codec.Nested(c, op.Accounts.Code)
	codec.Nested(c, op.Placement.Code)
}

func (op *CopyControlOp) apply(m *Machine) error {
	if op.To <= m.controlIndex || (!op.Accounts.Whole && op.From != m.controlIndex) {
		return ErrStale
	}
	if err := m.accounts.Take(m.state, &op.Accounts); err != nil {
		return err
	}
	if op.Placement.IsUsed() {
		m.setPlacement(&op.Placement)
	}
	m.setControlIndex(op.To)
	return nil
}
