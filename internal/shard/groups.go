package shard

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/machine"
	coordinator "github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// groups knows the members of consumer groups. It is under the shard's lock, and not
// durable, so no operation's outcome depends on it.
type groups struct {
	of map[machine.Group]*membership
	// active are those that have members.
	active  map[*membership]struct{}
	bytes   int // the sum of theirs
	portion *portion
}

type membership struct {
	// Members deal the partitions. Whoever starts a new generation or phase calls Rebalanced.
	Members   *coordinator.Group
	all       *groups
	namespace string
	watchers  watchers
	bytes     int // see Weigh
}

// Group is a consumer group with its members. It may be used only until the read returns.
type Group struct {
	machine.GroupView
	*membership
}

// Group opens the one of that name, without the members whose sessions have run out.
func (v View) Group(n machine.Namespace, name string) (Group, error) {
	view, err := v.View.Group(n, name)
	if err != nil {
		return Group{}, err
	}
	g := Group{view, v.s.groups.open(view)}
	g.expire(v.Now)
	return g, nil
}

func (all *groups) open(g machine.GroupView) *membership {
	if all.of == nil {
		all.of, all.active = map[machine.Group]*membership{}, map[*membership]struct{}{}
	}
	m := all.of[g.Group]
	if m == nil {
		m = &membership{Members: coordinator.New(g.Name(), g.SavedGeneration()), all: all, namespace: g.NamespaceName(), watchers: watchers{}}
		all.of[g.Group] = m
	}
	m.Members.Reach(g.SavedGeneration())
	return m
}

// Rebalanced follows each change of generation, or of the phase between two.
func (m *membership) Rebalanced() {
	if m.Members.Len() > 0 {
		m.all.active[m] = struct{}{}
	} else {
		delete(m.all.active, m)
	}
	m.Weigh()
	m.watchers.notify()
}

// Weigh follows each change of what the members have said of themselves.
func (m *membership) Weigh() {
	bytes := m.Members.Footprint()
	m.all.bytes, m.bytes = m.all.bytes+bytes-m.bytes, bytes
	m.all.portion.set(int64(m.all.bytes))
}

// Kafka members keep their bytes after their clients have gone, so no connection can be charged for those.
const (
	maxMemberBytes = 128 << 20
	// FreeMemberBytes are more than a usual member has, and are never refused.
	FreeMemberBytes = 4 << 10
)

// AdmitMemberBytes refuses so many more, if all groups together would have too many.
func (v View) AdmitMemberBytes(bytes int) error {
	limit := int(v.s.groups.portion.limit(v.s.options.Budget.scaled(maxMemberBytes)))
	if bytes > FreeMemberBytes && v.s.groups.bytes+bytes > limit {
		return api.ErrUnavailable.Withf("the subscriptions and assignments of Kafka's consumers are at the limit of %s: let some leave or time out, or subscribe to fewer topics", size.Text(limit))
	}
	return nil
}

// WatchGroup has wake, which holds one token, nudged at each rebalance. Stop must be called with no read open.
func (v View) WatchGroup(g Group, wake chan<- struct{}) (stop func()) {
	g.watchers[wake] = struct{}{}
	return func() { v.s.locked(func(View) { delete(g.watchers, wake) }) }
}

func (m *membership) expire(now record.Time) {
	if m.Members.Expire(now.Time()) {
		m.Rebalanced()
	}
}

// expire is for the groups that nobody calls any more.
func (all *groups) expire(now record.Time) {
	for m := range all.active {
		m.expire(now)
	}
}

func (all *groups) note(v machine.View, e *machine.Effects) {
	// These are any who joined while a reset or a deletion was on its way.
	for _, g := range e.Evicted {
		m := all.open(v.OfGroup(g))
		m.Members.Clear()
		m.Rebalanced()
		if v.OfGroup(g).Deleted() {
			delete(all.of, g)
		}
	}
	for _, t := range e.Reshaped {
		for m := range all.active {
			if m.namespace == t.Namespace() && m.reshape(t) {
				m.Rebalanced()
			}
		}
	}
}

func (m *membership) reshape(t machine.Topic) (changed bool) {
	if t.Deleted() {
		return m.Members.DropTopic(t.Name())
	}
	return m.Members.Grow(t.Name(), t.Config().Partitions)
}

// Info describes the group.
func (g Group) Info() api.GroupInfo { return g.Describe(g.Members.Generation(), g.Members.Members()) }
