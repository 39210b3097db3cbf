package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// enqueueTime is how long Raft may be too busy to take an entry.
const enqueueTime = 5 * time.Second

// leadership is one term of this node as the leader. It is the broker's [shard.Consensus].
type leadership struct {
	node   *Node
	member *member
	raft   *raft.Raft
	term   uint64
	format format.Version
	// inflight is shared by the entries on their way. A transfer takes it, so that the
	// next leader has all of them, and none is in doubt.
	inflight lock.RWMutex
}

var errNotLeader = api.ErrUnavailable.Withf("this node is not the leader: connect again")

func (l *leadership) isCurrent() bool {
	return l.raft.State() == raft.Leader && l.raft.CurrentTerm() == l.term && l.node.unfit(l.member) == nil
}

func (l *leadership) Format() format.Version { return l.format }

func (l *leadership) Propose(data []byte) (wait func() error) {
	l.inflight.RLock()
	if !l.isCurrent() {
		l.inflight.RUnlock()
		return func() error { return errNotLeader }
	}
	future := l.raft.Apply(data, enqueueTime)
	return func() error {
		defer l.inflight.RUnlock()
		err := l.await(future)
		for _, refused := range []error{raft.ErrNotLeader, raft.ErrEnqueueTimeout, raft.ErrLeadershipTransferInProgress} {
			if errors.Is(err, refused) {
				return errNotLeader
			}
		}
		return err
	}
}

// Confirm checks Raft's word, which also counts learners, and answers to heartbeats
// from before the call.
func (l *leadership) Confirm() error {
	progress := &l.member.transport.progress
	round := progress.round.Add(1)
	for l.isCurrent() && l.await(l.raft.VerifyLeader()) == nil {
		if progress.confirms(servers(l.raft), l.node.config.ID, l.term, round) && l.isCurrent() {
			return nil
		}
	}
	return errNotLeader
}

// await gives a future up if the disk hangs, or once the node stops Raft, which then never
// answers some.
func (l *leadership) await(future raft.Future) error {
	answer := make(chan error, 1)
	go func() { answer <- future.Error() }()
	select {
	case err := <-answer:
		return err
	case <-l.member.replica.Watch().Hung():
		return errHung
	case <-l.node.alive.Done():
		return raft.ErrRaftShutdown
	}
}

// lead serves for as long as the leadership lasts. An error stops the node.
func (n *Node) lead(m *member, r *raft.Raft) error {
	l := &leadership{node: n, member: m, raft: r, term: r.CurrentTerm(), format: n.agreedFormat}
	n.agreedFormat = 0
	b, err := m.replica.Lead(l)
	if err == nil {
		err = n.config.Lead(b)
	}
	select {
	case <-b.Done():
		err = nil // either the lead was lost, or the replica stops the node with its fault
	default:
	}
	if err == nil {
		n.serve(l, b)
	}
	b.Shard().Resign()
	if err == nil && n.running.Err() == nil {
		return m.replica.Follow()
	}
	if l.isCurrent() && len(servers(r)) > 1 {
		if err := l.transfer("", n.askMembers(n.alive)); err != nil {
			n.logger.Warn("stopping without handing over the lead", "error", err)
		}
	}
	return err
}

func (n *Node) serve(l *leadership, b *broker.Broker) {
	n.serving.Store(l)
	defer n.serving.Store(nil)
	var monitoring sync.WaitGroup
	defer monitoring.Wait()
	ctx, cancel := context.WithCancel(n.running)
	defer cancel()
	monitoring.Go(func() { n.monitorMembers(ctx, l, b) })
	defer b.Shard().Resign()
	for l.isCurrent() {
		select {
		case <-l.raft.LeaderCh():
		case <-l.member.replica.Watch().Hung():
		case <-b.Done():
			return
		case <-n.running.Done():
			return
		}
	}
}
