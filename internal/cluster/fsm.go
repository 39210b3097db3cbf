package cluster

import (
	"context"
	"io"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/journal"
)

// fsm is the replica as Raft's state machine.
type fsm struct {
	running context.Context
	replica *broker.Replica
}

func (m fsm) Apply(log *raft.Log) any {
	m.replica.Apply(journal.Index(log.Index), log.Data)
	return nil
}

// StoreConfiguration keeps the replica's index level with Raft's, which a snapshot has.
func (m fsm) StoreConfiguration(index uint64, _ raft.Configuration) {
	m.replica.Apply(journal.Index(index), nil)
}

func (m fsm) Snapshot() (raft.FSMSnapshot, error) {
	return nextCheckpoint{m, m.replica.Applied()}, context.Cause(m.replica.Sound())
}

// Restore has nothing left to do: a snapshot is installed as it arrives.
func (fsm) Restore(io.ReadCloser) error { return nil }

// nextCheckpoint is a snapshot that writes nothing. It waits for the broker to
// save that far, which it does anyway.
type nextCheckpoint struct {
	fsm
	index journal.Index
}

func (c nextCheckpoint) Persist(raft.SnapshotSink) error {
	for saved, grown := c.replica.Saved(); saved < c.index; saved, grown = c.replica.Saved() {
		select {
		case <-grown:
		case <-c.running.Done():
			return c.running.Err()
		}
	}
	return nil
}

func (nextCheckpoint) Release() {}

// takeSnapshots has Raft take one after each checkpoint, which lets it trim the journal.
func (g *group) takeSnapshots(m *member) {
	for {
		saved, grown := m.replica.Saved()
		if before := m.meta.read().snapshot.index; saved > before {
			// Raft refuses in the middle of a change of members or leader.
			if m.raft.Load().Snapshot().Error() == nil && m.meta.read().snapshot.index > before {
				continue
			}
		}
		select {
		case <-grown:
		case <-g.running.Done():
			return
		}
	}
}
