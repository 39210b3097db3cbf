package cluster

import (
	"slices"

	"github.com/hashicorp/raft"
)

// isSound reports whether a member has joined, has its data, and may vote and lead.
func (a answer) isSound() bool {
	return a.err == nil && a.Cluster != "" && !a.Unfit && !a.isRecovering()
}

// votersWithout counts those that a removal would leave, and how many of them are sound.
func (l *leadership) votersWithout(id string, answers map[string]answer) (rest, sound int) {
	for _, other := range voters(servers(l.raft)) {
		if other == id {
			continue
		}
		rest++
		if answers[other].isSound() || (other == l.group.config.ID && l.isCurrent()) {
			sound++
		}
	}
	return rest, sound
}

// removeServer first demotes a follower that leaves two voters behind. It is then a member for as long as it
// may count in a majority, which [planVoteFloor] relies on. A leader's own removal needs no such step: once
// one of the two has that entry, the former voters can elect nobody who lacks it.
func (l *leadership) removeServer(id string) error {
	if ids := voters(servers(l.raft)); len(ids) == 3 && slices.Contains(ids, id) && id != l.group.config.ID {
		if err := l.await(l.raft.DemoteVoter(raft.ServerID(id), 0, enqueueTime)); err != nil {
			return err
		}
	}
	return l.await(l.raft.RemoveServer(raft.ServerID(id), 0, enqueueTime))
}

// standWithoutVoteAfter is how long the voters get to elect one of themselves.
const standWithoutVoteAfter = 6 * electionTimeout

// standWithoutVote is for a node whose own removal, or an entry after that, has reached none of the voters. They may need
// its vote or its entries, and get neither. Raft's rules have such a node stand, without counting its own vote,
// and step down once its entries are committed. The library does all of that but the first.
func (g *group) standWithoutVote(m *member, answers map[string]answer) {
	if m.raft.Load().State() != raft.Follower || g.votes(g.config.ID) || !isAheadOfVoters(g.report(), answers) {
		return
	}
	g.logger.Info("standing for election, to pass on entries that no voter has")
	// A leader steps down only if it sees its removal committed, so it must not know of that already.
	g.restartRaft(m, func() error { return nil })
	m.transport.standNow()
}

// isAheadOfVoters reports whether a majority is without a leader, and all who answer lack some of a sound node's entries.
func isAheadOfVoters(mine handshake, answers map[string]answer) bool {
	if mine.Unfit || mine.LogEnd == nil || mine.Leaderless < standWithoutVoteAfter {
		return false
	}
	behind := 0
	for _, id := range mine.Voters {
		switch a := answers[id]; {
		case a.err != nil || a.Cluster != mine.Cluster:
		case a.LogEnd == nil || a.LogEnd.compare(*mine.LogEnd) >= 0:
			return false
		default:
			behind++
		}
	}
	return behind >= majority(len(mine.Voters))
}
