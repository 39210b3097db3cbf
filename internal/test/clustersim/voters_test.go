package clustersim

import (
	"regexp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/broker"
)

// The balancer chooses a shard's voters, so the run learns them from Raft's log, which names each set before it is proposed.

// shardHistory is what the nodes have told of a shard. The world's lock guards it.
type shardHistory struct {
	// leader is the last that has served.
	leader *host
	// proposals begin with the last that is known to be committed.
	proposals []proposal
}

type proposal struct {
	by     *process
	voters []*host
}

var (
	voterInLog = regexp.MustCompile(`[{:]Voter (?:ID:)?(\w+)`)
	// commitLines follow a change of members once it is committed.
	commitLines = []string{"a node is getting a replica", "a node has caught up, and now votes", "a node has given up its replica"}
)

// shardHistory needs the lock.
func (w *world) shardHistory(id broker.ShardID) *shardHistory {
	if w.shards[id] == nil {
		w.shards[id] = new(shardHistory)
	}
	return w.shards[id]
}

// noteLeader needs the lock. A new shard's other voters may not have joined yet, and are then like emptied ones.
func (w *world) noteLeader(id broker.ShardID, leader *host) {
	s := w.shardHistory(id)
	if s.leader == nil && id != broker.RootShard && len(s.proposals) > 0 {
		for _, h := range s.proposals[0].voters {
			h.copying = h.copying || h != leader
		}
	}
	s.leader = leader
}

func (w *world) noteVoters(p *process, id broker.ShardID, line string) {
	starts, proposes := strings.Contains(line, "initial configuration"), strings.Contains(line, "updating configuration")
	commits := slices.ContainsFunc(commitLines, func(text string) bool { return strings.HasPrefix(line, text) })
	if !starts && !proposes && !commits {
		return
	}
	var ids []string
	for _, match := range voterInLog.FindAllStringSubmatch(line, -1) {
		ids = append(ids, match[1])
	}
	voters := w.hostsNamed(ids)
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.shardHistory(id)
	if proposes || (len(voters) > 0 && len(s.proposals) == 0) {
		s.proposals = append(s.proposals, proposal{p, voters})
	}
	for i, last := range slices.Backward(s.proposals) {
		if commits && last.by == p {
			s.proposals = s.proposals[i:]
			break
		}
	}
}

// votersOf returns each set that may be a shard's voters. It needs the lock.
func (w *world) votersOf(id broker.ShardID) (sets [][]*host) {
	if w.settings.shards == 0 {
		sets = slices.Clone(w.voters)
	}
	if len(sets) == 1 { // no change is under way
		return sets
	}
	for _, p := range w.shardHistory(id).proposals {
		sets = append(sets, p.voters)
	}
	return sets
}

// isRemoved reports whether the operator wants a host out of shard 0, and a leader has proposed that. It needs the lock.
func (w *world) isRemoved(h *host) bool {
	proposals := w.shardHistory(broker.RootShard).proposals
	isWithout := func(p proposal) bool { return !slices.Contains(p.voters, h) }
	return !slices.Contains(w.voters[len(w.voters)-1], h) && slices.ContainsFunc(proposals, isWithout)
}

// hostsNamed returns them in order.
func (w *world) hostsNamed(ids []string) []*host {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.hosts), func(h *host) bool { return !slices.Contains(ids, h.id) })
}
