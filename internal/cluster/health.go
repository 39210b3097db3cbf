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
	"github.com/fanlog/fanlog/internal/shard"
)

// awaitSpace lets a leader fail, so that another can lead. A follower waits, because
// after a failed write Raft may believe in entries that it has just deleted.
func (n *Node) awaitSpace(m *member) bool {
	m.fullWarning.report(n.logger, "there is no free space for the journal", errFull(n.config.ID))
	if r := m.raft.Load(); r != nil && (r.State() == raft.Leader || r.State() == raft.Shutdown) {
		return false
	}
	return n.sleep(electionTimeout)
}

// leaderless says why the node knows of no leader.
func (n *Node) leaderless() error {
	id := n.config.ID
	switch {
	case n.running.Err() != nil:
		return api.ErrUnavailable.Withf("node %q is stopping: use another node", id)
	case n.member.Load() == nil:
		return n.notJoined()
	case !slices.ContainsFunc(n.servers(), func(s raft.Server) bool { return string(s.ID) == id }):
		return api.ErrUnavailable.Withf(`node %q is not a member of its cluster, or has yet to hear from a leader: if it is new, run "fanlog cluster add"`, id)
	}
	return api.ErrUnavailable.Withf("node %q has no quorum, so it knows of no leader: use another node, or bring back a majority", id)
}

// notJoined says why the node is in no cluster yet.
func (n *Node) notJoined() error {
	if reason := n.awaitsVoters.Load(); reason != nil {
		return api.ErrUnavailable.Withf("node %q cannot join its cluster yet: %v", n.config.ID, *reason)
	}
	return api.ErrUnavailable.Withf("node %q is waiting to form its cluster: start all of its --peers", n.config.ID)
}

// watchPeers looks for the reason while there is no leader, and stops a node that
// is itself the reason. While there is one, it sees to the node's own copy.
func (n *Node) watchPeers(m *member) {
	m.fullSince = time.Now()
	for ; n.running.Err() == nil; n.sleep(electionTimeout) {
		if !m.logs.full.Load() {
			m.fullWarning.clear()
		}
		if m.raft.Load().State() == raft.Leader && n.serving.Load() == nil {
			n.probeDisk(m)
		}
		if leader := n.leaders.current().leader; leader != "" {
			n.waitWarning.clear()
			if m.recovering() {
				n.finishRecovery(m, leader)
			}
			n.recopyIfDue(m, leader)
			continue
		}
		mine, answers := n.handshake(), n.askAll(n.running, n.addresses())
		// Another cluster's folder would remember other addresses.
		maps.Copy(answers, n.askAll(n.running, n.nonMemberPeers()))
		if err := n.checkBelonging(mine, answers); err != nil {
			n.stop(err)
		}
		for _, id := range slices.Sorted(maps.Keys(answers)) {
			if err := cmp.Or(answers[id].err, mine.incompatibility(answers[id].handshake)); err != nil && id != mine.Node && n.running.Err() == nil {
				n.waitWarning.report(n.logger, "there is no leader", fmt.Errorf("node %q: %w", id, err))
				break
			}
		}
	}
}

// probeDisk is for a leader that is between two brokers. It writes no entry meanwhile, so
// nothing else would show that its disk hangs.
func (n *Node) probeDisk(m *member) {
	err := m.replica.Watch().Do(shard.HangTime, func() error { return n.disk.SyncDir(".") })
	_ = m.logs.judge(err) // which stops the node, unless the disk is only full
}

// nonMemberPeers are the peers that are not members, as far as this node knows.
func (n *Node) nonMemberPeers() map[string]string {
	peers, members := maps.Clone(n.config.Peers), n.addresses()
	maps.DeleteFunc(peers, func(id, _ string) bool { return members[id] != "" })
	return peers
}

// checkBelonging refuses to go on if another process is where the cluster looks for this
// one, or if most of those who answer cannot work with it. A mere tie proves nothing,
// but a node that is in no cluster yet does not count for itself.
func (n *Node) checkBelonging(mine handshake, answers map[string]answer) error {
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
		address, twin := n.config.Peers[mine.Node], a
		if known := a.Peers[mine.Node]; id != mine.Node && known != "" && known != address {
			address, twin = known, n.ask(n.running, mine.Node, known)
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
