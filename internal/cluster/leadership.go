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
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// enqueueTime is how long Raft may be too busy to take an entry.
const enqueueTime = 5 * time.Second

// leadership is one term of this node as the leader. It is the broker's [shard.Consensus].
type leadership struct {
	group  *group
	member *member
	raft   *raft.Raft
	term   uint64
	format format.Version
	broker *broker.Broker // once it serves
	// controller is nil unless the shard is 0.
	controller *controller
	// inflight is shared by the entries on their way. A transfer takes it, so that the
	// next leader has all of them, and none is in doubt.
	inflight lock.RWMutex
}

var errNotLeader = api.ErrUnavailable.Withf("this node is not the leader: connect again")

func (l *leadership) isCurrent() bool {
	return l.raft.State() == raft.Leader && l.raft.CurrentTerm() == l.term && l.group.unfit(l.member) == nil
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
	defer l.member.transport.hurry()()
	for l.isCurrent() && l.await(l.raft.VerifyLeader()) == nil {
		if progress.confirms(servers(l.raft), l.group.config.ID, l.term, round) && l.isCurrent() {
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
	case <-l.group.alive.Done():
		return raft.ErrRaftShutdown
	}
}

// lead serves for as long as the leadership lasts. An error stops the node.
func (g *group) lead(m *member, r *raft.Raft) error {
	l := &leadership{group: g, member: m, raft: r, term: r.CurrentTerm(), format: g.agreedFormat}
	g.agreedFormat = 0
	b, err := m.replica.Lead(l)
	if err == nil {
		err = g.config.Lead(b)
	}
	select {
	case <-b.Done():
		err = nil // either the lead was lost, or the replica stops the node with its fault
	default:
	}
	if err == nil {
		g.serve(l, b)
	}
	b.Shard().Resign()
	if err == nil && g.running.Err() == nil {
		return m.replica.Follow()
	}
	if l.isCurrent() && len(servers(r)) > 1 && !g.deleted.Load() {
		if err := l.transfer("", g.askMembers(g.alive)); err != nil {
			g.logger.Warn("stopping without handing over the lead", "error", err)
		}
	}
	return err
}

func (g *group) serve(l *leadership, b *broker.Broker) {
	var monitoring sync.WaitGroup
	defer monitoring.Wait()
	ctx, cancel := context.WithCancel(g.running)
	defer cancel()
	l.broker = b
	if g.shard == placement.Root {
		l.controller = newController(ctx, l)
		monitoring.Go(l.controller.run)
	}
	g.serving.Store(l)
	defer g.serving.Store(nil)
	monitoring.Go(func() { g.monitorMembers(ctx, l, b) })
	defer b.Shard().Resign()
	for l.isCurrent() {
		select {
		case <-l.raft.LeaderCh():
		case <-l.member.replica.Watch().Hung():
		case <-b.Done():
			return
		case <-g.running.Done():
			if g.deleted.Load() {
				b.ResignDeleted()
			}
			return
		}
	}
}
