package cluster

import (
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
)

// transfer hands the lead to a node, or to any of those that have answered if id is empty.
func (l *leadership) transfer(id string, answers map[string]answer) error {
	successor, err := l.group.chooseSuccessor(id, answers)
	if err != nil {
		return err
	}
	l.inflight.Lock()
	defer l.inflight.Unlock()
	if !l.awaitCaughtUp(successor) {
		return api.ErrUnavailable.Withf("node %q is too far behind to take the lead: let it catch up, and try again", successor)
	}
	if err := l.await(l.raft.LeadershipTransferToServer(raft.ServerID(successor), "")); err != nil {
		return api.ErrOutcomeUnknown.Withf("node %q has not taken the lead (%v): let it catch up, and try again", successor, err)
	}
	return nil
}

// awaitCaughtUp gives a node a moment to get all entries. Raft would wait for that itself,
// but twice for a node that is stuck, and it refuses all entries from then on.
func (l *leadership) awaitCaughtUp(id string) bool {
	for start := time.Now(); l.isCurrent() && time.Since(start) < 2*electionTimeout; time.Sleep(pollInterval / 50) {
		if at := l.member.transport.progress.of(id); !at.copying && at.has >= l.raft.LastIndex() {
			return true
		}
	}
	return false
}

// chooseSuccessor checks the node that was asked for, or else finds the one furthest ahead.
func (g *group) chooseSuccessor(id string, answers map[string]answer) (successor string, _ error) {
	a, member := answers[id]
	switch {
	case id == "":
	case !member:
		return "", noMember(id)
	case a.err != nil:
		return "", api.ErrInvalid.Withf("node %q cannot lead: %v", id, a.err)
	case a.Unfit:
		return "", api.ErrInvalid.Withf("node %q cannot lead: %s", id, a.Problem)
	case !g.votes(id) || !a.isSound():
		return "", api.ErrInvalid.Withf("node %q cannot lead until it has caught up: wait, or choose another", id)
	default:
		return id, nil
	}
	for _, other := range slices.Sorted(maps.Keys(answers)) {
		if a := answers[other]; other != g.config.ID && a.isSound() && g.votes(other) && (successor == "" || a.Applied > answers[successor].Applied) {
			successor = other
		}
	}
	if successor == "" {
		return "", api.ErrInvalid.Withf("no other voting node can be reached: start or add one first")
	}
	return successor, nil
}
