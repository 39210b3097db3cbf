package balance

import (
	"cmp"
	"slices"

	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// Transfer has a shard's leader hand over.
type Transfer struct {
	Shard    placement.ShardID
	From, To string
}

// Transfers returns those that are due: one for each leader that is leaving its shard, or else one that
// spreads the leaders more evenly. Shard 0 is led by whoever was elected or chosen, unless that is leaving.
func Transfers(m *placement.Map, survey Survey) (due []Transfer) {
	l := newLayout(m, survey)
	led := l.ledShards()
	for i := range l.Shards {
		s, leader := &l.Shards[i], survey.Shards[l.Shards[i].ID].Leader
		if !slices.Contains(s.Leaving, leader) {
			continue
		}
		if successors := l.successors(s); len(successors) > 0 {
			to := slices.MinFunc(successors, func(a, b string) int { return cmp.Compare(len(led[a]), len(led[b])) })
			due, led[to] = append(due, Transfer{s.ID, leader, to}), append(led[to], s)
		}
	}
	if len(due) > 0 {
		return due
	}
	busiest := slices.Clone(l.Nodes)
	slices.SortStableFunc(busiest, func(a, b placement.Node) int { return cmp.Compare(len(led[b.ID]), len(led[a.ID])) })
	for _, n := range busiest {
		if t, found := l.relieve(n.ID, led); found {
			return []Transfer{t}
		}
	}
	return nil
}

// ledShards counts a shard that is being founded for its founder.
func (l *layout) ledShards() map[string][]*placement.Shard {
	led := map[string][]*placement.Shard{}
	for i := range l.Shards {
		s := &l.Shards[i]
		if leader := cmp.Or(l.survey.Shards[s.ID].Leader, s.Founder); leader != "" && s.ID != placement.Root {
			led[leader] = append(led[leader], s)
		}
	}
	return led
}

// successors are the nodes that could lead a shard, and are to keep it.
func (l *layout) successors(s *placement.Shard) []string {
	facts := l.survey.Shards[s.ID]
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(node string) bool {
		return node == facts.Leader || !slices.Contains(facts.Voters, node) || !slices.Contains(facts.Sound, node)
	})
}

// relieve looks for the shortest chain of transfers from a node to one that leads two shards fewer, and
// returns its last link. That leaves a shorter chain for the next time.
func (l *layout) relieve(node string, led map[string][]*placement.Shard) (Transfer, bool) {
	seen := map[string]bool{node: true}
	for line := []string{node}; len(line) > 0; line = line[1:] {
		var best Transfer
		for _, s := range led[line[0]] {
			if l.isMoving(s) || !l.survey.Shards[s.ID].Calm {
				continue
			}
			for _, next := range l.successors(s) {
				if seen[next] || !l.survey.Nodes[next].Steady || l.Node(next).State != placement.Active {
					continue
				}
				if len(led[next]) <= len(led[node])-2 && (best.To == "" || len(led[next]) < len(led[best.To])) {
					best = Transfer{s.ID, line[0], next}
				}
				seen[next], line = true, append(line, next)
			}
		}
		if best.To != "" {
			return best, true
		}
	}
	return Transfer{}, false
}
