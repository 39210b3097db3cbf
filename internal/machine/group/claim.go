package group

import (
	"cmp"
	"slices"
	"strings"
)

// Partition names one partition of a created topic.
type Partition struct {
	Topic string
	Index int
}

// Claim is a member's hold on a partition.
type Claim struct {
	Partition
	// Since is the generation in which the member got the partition.
	Since int64
}

// Claims returns a member's partitions in the order in which to read them. That starts
// after the one that was last served, so that a busy one starves no other.
func (g *Group) Claims(id string) []Claim {
	m := g.byID[id]
	if m == nil || len(m.claims) == 0 {
		return nil
	}
	turn := m.turn % len(m.claims)
	return slices.Concat(m.claims[turn:], m.claims[:turn])
}

// Serve notes that a member is about to be sent messages of a partition. Reading needs
// no lock, so that may have changed hands since. Serve then reports false, and what was
// read must not be sent.
func (g *Group) Serve(id string, c Claim) bool {
	m := g.byID[id]
	if m == nil {
		return false
	}
	i, ok := m.find(c.Partition)
	if !ok || m.claims[i] != c {
		return false
	}
	m.turn = i + 1
	return true
}

func (m *member) claim(p Partition) *Claim {
	if i, ok := m.find(p); ok {
		return &m.claims[i]
	}
	return nil
}

func (m *member) find(p Partition) (int, bool) {
	return slices.BinarySearchFunc(m.claims, p, func(c Claim, p Partition) int {
		return cmp.Or(strings.Compare(c.Topic, p.Topic), cmp.Compare(c.Index, p.Index))
	})
}
