package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/journal"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// member is all that a node has once it belongs to a cluster.
type member struct {
	meta      *metaStore
	replica   *broker.Replica
	logs      *logStore
	snapshots *snapshotStore
	transport *transport
	raft      atomic.Pointer[raft.Raft]
	pace      electionPace
	// floor is nil unless the node may vote although it is recovering.
	floor atomic.Pointer[voteFloor]
	// endRaft ends what the current Raft's goroutines wait for.
	endRaft context.CancelFunc
	// outdated is set when Raft must read its stores again, and paused while there is no Raft.
	outdated, paused atomic.Bool
	restart          chan restartRequest
	// readyAt is what the leader had applied when it first called: see [group.ready].
	readyAt atomic.Uint64
	// fullWarning tells of a full disk. copyFull is set by a copy from the leader that found no free space.
	fullWarning onceWarner
	copyFull    atomic.Bool
	// copied counts the bytes of such a copy so far.
	copied atomic.Int64
	// wrong and unreadable are reasons to copy the data again.
	wrong      atomic.Pointer[error]
	unreadable atomic.Pointer[api.Error]

	// These belong to [group.watchPeers].
	goal      catchUpGoal
	fullSince time.Time
}

// restartRequest asks [group.supervise] for a new Raft. An error of meanwhile stops the node.
type restartRequest struct {
	meanwhile func() error
	done      chan struct{}
}

// join opens the replica and starts Raft. It closes the meta store if it fails.
func (g *group) join(l *metaStore) (err error) {
	m, f := &member{meta: l, restart: make(chan restartRequest)}, l.read()
	if f.catchUp == unknownIndex && f.snapshot.index == 0 {
		err = datadir.Empty(g.disk, func() error { return disk.RemoveAll(g.disk, datadir.JournalDir) })
	}
	if err == nil {
		m.replica, err = broker.OpenReplica(g.config.Broker, f.snapshot.index)
	}
	if err != nil {
		return errors.Join(adviseCopying(err), l.close())
	}
	if f.wrong != "" {
		m.wrong.Store(new(errors.New(f.wrong)))
	}
	l.watch, m.pace.raft = m.replica.Watch(), &m.raft
	m.logs = &logStore{
		journal: m.replica.Journal(), meta: l, watch: l.watch, fail: g.stop, lose: func(err error) { g.loseEntry(m, err) },
		keep: func() uint64 { return g.oldestToKeep(m) }, awaitSpace: func() bool { return g.awaitSpace(m) }, synced: m.replica.NoteSync,
	}
	m.logs.recent.budget = g.config.Broker.Shard().Budget
	m.snapshots = &snapshotStore{group: g, member: m}
	m.transport = newTransport(g, m)
	_, err = m.logs.align()
	if err == nil {
		err = g.startRaft(m)
	}
	if err != nil {
		return errors.Join(adviseCopying(err), m.close())
	}
	g.member.Store(m)
	return nil
}

// adviseCopying replaces the advice that comes with damage, which is for a single node.
func adviseCopying(err error) error {
	const advice = "%s is damaged: %s; empty the folder, and the node will copy the cluster's data"
	if damage, ok := errors.AsType[*state.DamageError](err); ok {
		return api.ErrDamaged.Withf(advice, damage.File, damage.Cause)
	}
	if damage, ok := errors.AsType[*journal.DamageError](err); ok {
		return api.ErrDamaged.Withf(advice, damage.File, damage.Cause)
	}
	return err
}

func (g *group) startRaft(m *member) error {
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(g.config.ID), raftLogger(g.logger)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	c.MaxAppendEntries, c.ShutdownOnRemove, c.NoLegacyTelemetry = maxBatch, false, true
	// The state is on disk already, snapshots follow checkpoints, and the log store
	// decides by bytes what to keep behind them.
	c.NoSnapshotRestoreOnStart, c.SnapshotThreshold, c.TrailingLogs = true, 1<<63, 0

	var (
		running  context.Context
		r        *raft.Raft
		err      error
		starting sync.WaitGroup
	)
	running, m.endRaft = context.WithCancel(g.running)
	starting.Go(func() { // since [group.loseEntry] may end it
		r, err = raft.NewRaft(c, fsm{running, m.replica}, m.logs, &stableStore{metaStore: m.meta, pace: &m.pace, fail: g.stop}, m.snapshots, m.transport)
	})
	starting.Wait()
	switch {
	case err != nil:
		return err
	case r == nil:
		return errUnreadable(m.unreadable.Load())
	}
	g.leaders.follow(r, g.logger)
	m.raft.Store(r)
	return nil
}

// restartRaft has [group.supervise] replace Raft, and waits for that.
func (g *group) restartRaft(m *member, meanwhile func() error) {
	request := restartRequest{meanwhile, make(chan struct{})}
	select {
	case m.restart <- request:
		<-request.done
	case <-g.running.Done():
	}
}

func (g *group) replaceRaft(m *member, meanwhile func() error) error {
	m.paused.Store(true)
	defer m.paused.Store(false)
	if err := m.stopRaft(); err != nil {
		return err
	}
	g.leaders.begin("")
	if err := meanwhile(); err != nil {
		return err
	}
	return g.startRaft(m)
}

func (m *member) stopRaft() error {
	r := m.raft.Load()
	if r == nil {
		return nil
	}
	stopped := r.Shutdown()
	m.endRaft()
	return stopped.Error()
}

func (m *member) close() error {
	return errors.Join(m.stopRaft(), m.transport.shut(), m.replica.Close(), m.meta.close())
}
