package machine

import (
	"maps"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Group is a consumer group. It can be kept and compared, and a [View] opens it.
type Group struct{ state *groupState }

// GroupView is a group with its commits.
type GroupView struct {
	Group
	m *Machine
}

// Group opens the one of that name.
func (v View) Group(n Namespace, name string) (GroupView, error) {
	g, err := n.state.group(name)
	return GroupView{Group{g}, v.m}, err
}

// OfGroup opens one, which may have been deleted.
func (v View) OfGroup(g Group) GroupView { return GroupView{g, v.m} }

// Groups names those on a page.
func (View) Groups(n Namespace, page api.Page) ([]string, error) {
	return table.Page(&n.state.groups, page, func(g *groupState) string { return g.name })
}

// Name is the group's own.
func (g Group) Name() string { return g.state.name }

// NamespaceName is that of its namespace.
func (g Group) NamespaceName() string { return g.state.namespace.name }

// Namespace returns that.
func (g GroupView) Namespace() Namespace { return Namespace{g.state.namespace} }

// Deleted reports whether the group no longer has its name.
func (g GroupView) Deleted() bool {
	current, _ := g.state.namespace.groups.Get(g.state.name)
	return current != g.state
}

// SavedGeneration is at least any that a caller has been told of.
func (g GroupView) SavedGeneration() int64 { return g.state.generation }

// Commits yields each with its topic's name, in no fixed order.
func (g GroupView) Commits(yield func(topic string, commit GroupOffset) bool) {
	for source, p := range g.state.partitions {
		if p.committed && !yield(g.m.topics[source.Log].name, GroupOffset{source, p.next, p.note}) {
			return
		}
	}
}

// Topics names those that the group has a place in: by a commit, or by a join.
func (g GroupView) Topics() []string { return slices.Sorted(maps.Keys(g.m.committedTopics(g.state))) }

// Reads reports whether the group has a place in a topic.
func (g GroupView) Reads(t Topic) bool { return g.state.reads(t.state) }

// ReadFrom returns where the group's readers go on in a partition, which may be before its start.
func (g GroupView) ReadFrom(source record.Source) record.Offset { return g.m.resumeAt(g.state, source) }

// Describe tells of each partition of the topics that the group or its members read. A foreign one has no lag.
func (g GroupView) Describe(generation int64, members []api.MemberInfo) api.GroupInfo {
	info := api.GroupInfo{Name: g.Name(), Generation: generation, Members: members, Missed: g.state.missed}
	topics, owners := g.m.committedTopics(g.state), map[record.Source]string{}
	for _, member := range members {
		for name, indexes := range member.Assignment {
			t, created := g.state.namespace.topics.Get(name)
			if !created { // a Kafka member may wait for one
				continue
			}
			topics[name] = t
			for _, index := range indexes {
				owners[t.source(index)] = member.MemberID
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(topics)) {
		for index := range topics[name].config.Partitions {
			p := g.describePartition(topics[name], index)
			p.MemberID = owners[topics[name].source(index)]
			info.Partitions, info.Missed = append(info.Partitions, p), info.Missed+p.Gap
		}
	}
	return info
}

func (g GroupView) describePartition(t *topicState, index int) api.GroupPartition {
	span := g.m.span(t.source(index))
	p := api.GroupPartition{Topic: t.name, Partition: index, Committed: -1, Latest: int64(span.End)}
	if place := g.state.partitions[t.source(index)]; place.committed {
		p.Committed = max(int64(place.next), -1)
	}
	if p.Committed >= 0 || g.state.reads(t) { // a Kafka member's topic counts from its first commit
		p.Gap = g.m.gap(g.state, t.source(index))
	}
	p.Next = int64(min(max(g.ReadFrom(t.source(index)), span.Next), span.End))
	p.Lag = g.m.countFrom(t.source(index), g.ReadFrom(t.source(index)))
	return p
}
