package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"
)

// Consumer returns the other nodes' requests, as [transport.pass] lets them through.
func (t *transport) Consumer() <-chan raft.RPC { return t.requests }

// SetHeartbeatHandler keeps Raft's short cut for the heartbeats that change nothing. It runs
// beside Raft's main loop, where a new term could stamp a deposed leader's entry with it.
//
// A node that can store nothing refuses them. Or else it could keep a leader in office that
// reaches too few others to commit, while those could elect one that can.
func (t *transport) SetHeartbeatHandler(shortCut func(raft.RPC)) {
	t.shortCut.Store(&shortCut)
	t.Transport.SetHeartbeatHandler(func(rpc raft.RPC) {
		if !t.answerAtOnce(rpc) {
			t.pass(rpc)
		}
	})
}

// answerAtOnce reports whether a heartbeat can do without Raft's main loop, and has then been dealt with.
func (t *transport) answerAtOnce(rpc raft.RPC) bool {
	if t.member.replica.Watch().Hangs() || t.member.logs.full.Load() {
		rpc.Respond(nil, errBusy)
		return true
	}
	r := t.member.raft.Load()
	req, ok := rpc.Command.(*raft.AppendEntriesRequest)
	if !ok || r == nil || r.State() != raft.Follower || r.CurrentTerm() != req.Term {
		return false
	}
	(*t.shortCut.Load())(rpc)
	return true
}

func (t *transport) takeRequests() {
	for {
		select {
		case rpc := <-t.Transport.Consumer():
			t.passing.Go(func() { t.pass(rpc) })
		case <-t.open.Done():
			return
		}
	}
}

var errBusy = errors.New("the node is busy: it is copying data, or its disk is slow or full")

// pass drops a request once its sender has given it up, or they would pile up.
func (t *transport) pass(rpc raft.RPC) {
	if _, ok := rpc.Command.(*raft.InstallSnapshotRequest); ok {
		t.passSnapshot(rpc)
		return
	}
	if err := t.screenElection(rpc.Command); err != nil {
		rpc.Respond(nil, err)
		return
	}
	waiting, cancel := context.WithTimeout(t.open, appendTime)
	defer cancel()
	if req, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && len(req.Entries) > 0 {
		for t.member.applyIsBehind() && waiting.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}
	if !t.hand(waiting, rpc) {
		rpc.Respond(nil, errBusy)
	}
}

func (t *transport) hand(waiting context.Context, rpc raft.RPC) bool {
	if waiting.Err() != nil {
		return false
	}
	select {
	case t.requests <- rpc:
		return true
	case <-waiting.Done():
		return false
	}
}

// applyIsBehind reports whether more than a batch of entries waits in memory. Raft would
// let 128 batches wait. It counts entries that apply never sees, hence the second look.
func (m *member) applyIsBehind() bool {
	r := m.raft.Load()
	return r != nil && r.AppliedIndex() > uint64(m.replica.Applied())+maxBatch && r.Stats()["fsm_pending"] != "0"
}

// passSnapshot holds the answer back until Raft is fit for the entries that will follow it.
func (t *transport) passSnapshot(rpc raft.RPC) {
	sender, answers := rpc.RespChan, make(chan raft.RPCResponse, 1)
	rpc.RespChan = answers
	if !t.hand(t.open, rpc) {
		return
	}
	answer := <-answers
	if t.member.outdated.Load() {
		t.group.restartRaft(t.member, func() error {
			t.member.outdated.Store(false)
			return nil
		})
	}
	sender <- answer
}
