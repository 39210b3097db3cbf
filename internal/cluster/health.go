package cluster

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard"
)

// awaitSpace lets a leader fail, so that another can lead. A follower waits, because
// after a failed write Raft may believe in entries that it has just deleted.
func (g *group) awaitSpace(m *member) bool {
	m.fullWarning.report(g.logger, "there is no free space for the journal", errFull(g.config.ID))
	if r := m.raft.Load(); r != nil && (r.State() == raft.Leader || r.State() == raft.Shutdown) {
		return false
	}
	return g.sleep(electionTimeout)
}

// leaderless says why the node knows of no leader.
func (g *group) leaderless() error {
	id := g.config.ID
	switch {
	case g.running.Err() != nil:
		return api.ErrUnavailable.Withf("node %q is stopping: use another node", id)
	case g.member.Load() == nil:
		return g.notJoined()
	case !slices.ContainsFunc(g.servers(), func(s raft.Server) bool { return string(s.ID) == id }):
		return api.ErrUnavailable.Withf(`node %q is not a member of its cluster, or has yet to hear from a leader: if it is new, run "fanlog cluster add"`, id)
	}
	return api.ErrUnavailable.Withf("node %q has no quorum, so it knows of no leader: use another node, or bring back a majority", id)
}

// notJoined says why the node is in no cluster yet.
func (g *group) notJoined() error {
	if reason := g.awaitsVoters.Load(); reason != nil {
		return api.ErrUnavailable.Withf("node %q cannot join its cluster yet: %v", g.config.ID, *reason)
	}
	return api.ErrUnavailable.Withf("node %q is waiting to form its cluster: start all of its --peers", g.config.ID)
}

// watchPeers looks for the reason while there is no leader, and stops a node that
// is itself the reason. While there is one, it sees to the node's own copy.
func (g *group) watchPeers(m *member) {
	m.fullSince = time.Now()
	for ; g.running.Err() == nil; g.restWatching(m) {
		if !m.logs.full.Load() {
			m.fullWarning.clear()
		}
		if m.raft.Load().State() == raft.Leader && g.serving.Load() == nil {
			g.probeDisk(m)
		}
		if leader := g.leaders.current().leader; leader != "" {
			g.waitWarning.clear()
			m.pace.reset()
			m.floor.Store(nil)
			if m.recovering() {
				g.finishRecovery(m, leader)
			}
			g.recopyIfDue(m, leader)
			continue
		}
		if g.isElsewhere() {
			continue
		}
		mine, answers := g.handshake(), g.askAll(g.running, g.addresses())
		if g.shard == placement.Root {
			// Another cluster's folder would remember other addresses.
			maps.Copy(answers, g.askAll(g.running, g.nonMemberPeers()))
			if err := g.checkBelonging(mine, answers); err != nil {
				g.stop(err)
			}
		}
		if m.recovering() {
			g.seekVoteFloor(m, answers)
		}
		g.standWithoutVote(m, answers)
		for _, id := range slices.Sorted(maps.Keys(answers)) {
			if err := cmp.Or(answers[id].err, mine.incompatibility(answers[id].handshake)); err != nil && id != mine.Node && g.running.Err() == nil {
				g.waitWarning.report(g.logger, "there is no leader", fmt.Errorf("node %q: %w", id, err))
				break
			}
		}
	}
}

// restWatching is brief while a replica that is being moved here waits for its vote.
func (g *group) restWatching(m *member) {
	view := g.leaders.current()
	switch {
	case g.shard == placement.Root:
		g.sleep(electionTimeout)
	case m.recovering() && !g.isElsewhere():
		g.sleep(pollInterval)
	case view.leader == "" || m.isFull():
		g.sleep(untilTick(electionTimeout))
	default:
		g.sleep(g.pause(electionTimeout))
	}
}

// probeDisk is for a leader that is between two brokers. It writes no entry meanwhile, so
// nothing else would show that its disk hangs.
func (g *group) probeDisk(m *member) {
	err := m.replica.Watch().Do(shard.HangTime, func() error { return g.disk.SyncDir(".") })
	_ = m.logs.judge(err) // which stops the node, unless the disk is only full
}

// nonMemberPeers are the peers that are not members, as far as this node knows.
func (g *group) nonMemberPeers() map[string]string {
	peers, members := maps.Clone(g.config.Peers), g.addresses()
	maps.DeleteFunc(peers, func(id, _ string) bool { return members[id] != "" })
	return peers
}

// checkBelonging refuses to go on if another process is where the cluster looks for this
// one, or if most of those who answer cannot work with it. A mere tie proves nothing,
// but a node that is in no cluster yet does not count for itself.
func (g *group) checkBelonging(mine handshake, answers map[string]answer) error {
	compatible, incompatible := 0, 0
	if mine.Cluster != "" {
		compatible++
	}
	var reason error
	for _, id := range slices.Sorted(maps.Keys(answers)) {
		a := answers[id]
		if a.err != nil || a.ProcessID == mine.ProcessID {
			continue
		}
		address, twin := g.config.Peers[mine.Node], a
		if known := a.Peers[mine.Node]; id != mine.Node && known != "" && known != address {
			address, twin = known, g.ask(g.running, mine.Node, known)
		}
		if twin.Node == mine.Node && twin.ProcessID != mine.ProcessID {
			return api.ErrExists.Withf("a node with the id %q is running already, at %s: give this one another --node", mine.Node, address)
		}
		if err := mine.incompatibility(a.handshake); err == nil {
			compatible++
		} else if a.activeFormat() > mine.newestFormat() || a.Cluster != "" {
			incompatible, reason = incompatible+1, err
		}
	}
	if incompatible > compatible {
		return reason
	}
	return nil
}

// onceWarner logs a problem once for as long as it lasts.
type onceWarner struct{ last atomic.Pointer[string] }

func (w *onceWarner) report(logger *slog.Logger, message string, reason error) {
	text := reason.Error()
	if last := w.last.Swap(&text); last == nil || *last != text {
		logger.Warn(message, "reason", text)
	}
}

func (w *onceWarner) clear() { w.last.Store(nil) }
