package cluster

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/door/accept"
)

const (
	// appendTime is enough to send and sync a batch.
	appendTime = 10 * time.Second
	// A snapshot takes as long as it takes, but is given up once it stands still. Its
	// receiver does so first, because it can do nothing else meanwhile.
	copyReadStall = 5 * time.Second
	copySendStall = time.Minute
)

// transport is Raft's own, over connections that have had their handshake, with a set of them for each
// purpose: a heartbeat must not wait as long as a batch may, and a vote must not
// be lost on a pooled connection that has died unnoticed.
type transport struct {
	// This one takes all requests that come in, and sends entries.
	raft.Transport
	inbound                       *streams
	heartbeats, elections, copies *raft.NetworkTransport
	all                           []*raft.NetworkTransport

	group    *group
	member   *member
	progress progress
	// confirming counts the reads that wait for heartbeats.
	confirming atomic.Int32
	// passingBeat is set while a heartbeat of a new term waits for Raft.
	passingBeat atomic.Bool
	// skippedAt is the last pulse in which [transport.skipPause] has asked Raft.
	skippedAt atomic.Int64
	// shortCut takes the others, once Raft runs.
	shortCut atomic.Pointer[func(raft.RPC)]
	// missed tells of each heartbeat that has failed.
	missed signal

	requests chan raft.RPC
	passing  sync.WaitGroup
	// open ends when the transport is shut.
	open  context.Context
	close context.CancelFunc
}

func newTransport(g *group, m *member) *transport {
	t := &transport{group: g, member: m, requests: make(chan raft.RPC)}
	t.open, t.close = context.WithCancel(context.Background())
	open := func(p purpose, pool int, timeout time.Duration) (*raft.NetworkTransport, *streams) {
		s := &streams{accept.NewHandover(), g, p}
		network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: s, ServerAddressProvider: s, Logger: raftLogger(g.logger), MaxPool: pool, Timeout: timeout,
			MaxRPCsInFlight: 1, // entries that wait meanwhile share the next request, and its sync
		})
		t.all = append(t.all, network)
		return network, s
	}
	t.Transport, t.inbound = open(toAppend, 1, appendTime)
	t.heartbeats, _ = open(toHeartbeat, 1, 2*electionTimeout)
	t.elections, _ = open(toElect, 0, 2*electionTimeout)
	t.copies, _ = open(toCopy, 0, 0)
	t.passing.Go(t.takeRequests)
	return t
}

// shut is not named Close, which Raft would call when it is restarted.
func (t *transport) shut() (err error) {
	t.close()
	t.passing.Wait()
	for _, network := range t.all {
		network.CloseStreams()
		err = errors.Join(err, network.Close())
	}
	return err
}

// AppendEntries tries until the follower answers, or is no longer this node's.
// After failures, Raft would wait up to ten seconds to notice that it is back.
func (t *transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if len(req.Entries) == 0 && req.PrevLogEntry == 0 && req.LeaderCommitIndex == 0 {
		return t.beat(id, to, req, resp)
	}
	if t.rest(id, req, resp) {
		return nil
	}
	for tries := 0; ; tries++ {
		// Raft's follower would commit what it holds beyond these, which may be a deposed leader's.
		req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
		err := t.send(t.Transport, id, to, req, resp)
		switch {
		case err == nil && resp.Success:
			t.noteAnswered(id, req)
			t.progress.note(id, req.PrevLogEntry+uint64(len(req.Entries)), false)
		case err == nil:
			t.progress.note(id, min(req.PrevLogEntry, resp.LastLog), false)
		case t.leads(id, req.Term) && !errors.Is(err, errHung):
			if tries == 3 {
				t.group.logger.Warn("cannot reach a node", "peer", id, "error", err)
			}
			req.Entries = req.Entries[:(len(req.Entries)+1)/2] // in case the link is too slow for so many
			time.Sleep(min(time.Duration(tries), 2) * pollInterval)
			continue
		}
		if err == nil && tries > 3 {
			t.group.logger.Info("a node is back", "peer", id)
		}
		return err
	}
}

var errHung = errors.New("this node's disk hangs")

// send is silent while the disk hangs, so that the others elect a leader. Raft's heartbeats
// would go on, as they never touch the disk.
func (t *transport) send(by raft.Transport, id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if t.member.replica.Watch().Hangs() {
		return errHung
	}
	round := t.progress.round.Load()
	err := by.AppendEntries(id, to, req, resp)
	if err == nil && resp.Term == req.Term {
		t.progress.noteAck(id, req.Term, round)
	}
	return err
}

func (t *transport) leads(id raft.ServerID, term uint64) bool {
	r := t.member.raft.Load()
	_, member := t.group.addresses()[string(id)]
	return member && t.group.alive.Err() == nil && r != nil && r.State() == raft.Leader && r.CurrentTerm() == term
}

func (t *transport) InstallSnapshot(id raft.ServerID, to raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	t.group.logger.Info("sending a node the cluster's data", "peer", id, "bytes", req.Size)
	t.progress.note(id, req.LastLogIndex, true)
	defer t.progress.note(id, req.LastLogIndex, false)
	if t.group.record() != nil && !t.group.votes(string(id)) { // a move, for which nobody waits
		data = t.group.node.moves.pace(t.group.running, data)
	}
	err := t.copies.InstallSnapshot(id, to, req, resp, data)
	if err != nil && t.group.running.Err() == nil {
		t.group.logger.Warn("cannot send a node the cluster's data", "peer", id, "error", err)
	}
	return err
}

// RequestVote fails for a node that may not lead.
func (t *transport) RequestVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	if err := t.group.unfit(t.member); err != nil {
		return err
	}
	return t.elections.RequestVote(id, to, req, resp)
}

func (t *transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if err := t.group.unfit(t.member); err != nil {
		return err
	}
	return t.elections.RequestPreVote(id, to, req, resp)
}

func (t *transport) TimeoutNow(id raft.ServerID, to raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return t.elections.TimeoutNow(id, to, req, resp)
}

// streams is Raft's StreamLayer for one purpose.
type streams struct {
	*accept.Handover
	group   *group
	purpose purpose
}

// ServerAddr has Raft dial an id, whose address the node finds each time.
func (*streams) ServerAddr(id raft.ServerID) (raft.ServerAddress, error) {
	return raft.ServerAddress(id), nil
}

func (s *streams) Dial(id raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, err := s.group.call(s.group.alive, string(id), s.purpose, nil)
	if err != nil {
		return nil, err
	}
	if s.purpose == toCopy {
		conn = stallingConn{conn, copySendStall}
	}
	return conn, nil
}

func (s *streams) Addr() net.Addr { return s.group.config.Listener.Addr() }
