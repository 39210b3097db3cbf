package cluster

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// An idle Raft group sends each follower some thirty requests a second, which dozens of shards cannot afford.
// So the heartbeats of all shards to one node travel together, and an empty request that tells a
// follower nothing new is held back. After the handshakes of toPulse, these take turns:
//
//	| count:2 | (shard:4 | generation:4 | term:8)... |      big-endian
//	| (accepted:1)... |
const (
	// pulseInterval leaves a follower three more heartbeats before it gives its leader up.
	pulseInterval = electionTimeout / 4
	// idlePulses is how many may have no heartbeat before the connection is closed.
	idlePulses = 16
	// restTime is how long an empty request is held back at most.
	restTime = 4 * electionTimeout
)

type beatFrame struct {
	Shard      placement.ShardID
	Generation uint32
	Term       uint64
}

// heartbeat waits for the next pulse.
type heartbeat struct {
	beatFrame
	from *transport
	// round is that of its transport when it was sent.
	round  uint64
	answer chan error
}

// pulse is the heartbeats to one node.
type pulse struct {
	// now holds one token, which has those that wait sent at once.
	now chan struct{}

	mu      sync.Mutex
	waiting []*heartbeat
	running bool
}

func (n *Node) pulseTo(id string) *pulse {
	return n.pulses.change(id, func(p **pulse) {
		if *p == nil {
			*p = &pulse{now: make(chan struct{}, 1)}
		}
	})
}

// usesPulse is false for shard 0 until the map is used, since nodes of format 1 know no pulse.
func (g *group) usesPulse() bool { return g.shard != placement.Root || g.node.plan().IsUsed() }

// beat sends a heartbeat.
func (t *transport) beat(id raft.ServerID, to raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (err error) {
	switch {
	case !t.group.usesPulse():
		err = t.send(t.heartbeats, id, to, req, resp)
	case t.member.replica.Watch().Hangs():
		err = errHung
	default:
		err = t.joinPulse(id, req.Term)
		*resp = raft.AppendEntriesResponse{Term: req.Term, Success: err == nil}
	}
	if err != nil { // it may have been restarted, and then needs to hear what is committed
		t.progress.change(string(id), func(at *position) { at.told = idleRequest{} })
		t.missed.raise()
	}
	return err
}

func (t *transport) joinPulse(id raft.ServerID, term uint64) error {
	g := t.group
	p, beat := g.node.pulseTo(string(id)), &heartbeat{beatFrame: beatFrame{g.shard, g.generation, term}, from: t, answer: make(chan error, 1)}
	p.mu.Lock()
	p.waiting = append(p.waiting, beat)
	if !p.running {
		p.running = true
		go g.node.runPulse(string(id), p) // which ends soon after the last heartbeat
	}
	p.mu.Unlock()
	if t.confirming.Load() > 0 {
		nudge(p.now)
	} else {
		t.skipPause(id, term)
	}
	select {
	case err := <-beat.answer:
		if err == nil {
			t.progress.noteAck(id, term, beat.round)
		}
		return err
	case <-g.alive.Done():
		return raft.ErrRaftShutdown
	}
}

// skipPause has Raft hand in its next heartbeats as soon as these are answered. It would otherwise
// sleep for a random time, and each of those timers would wake the process by itself.
//
// It asks once for each regular pulse, or idle shards would keep up with all the pulses that another's reads hurry. And it
// asks only while the shard is idle: behind one slow write after another, Raft's queue would fill and hold the heartbeats up.
func (t *transport) skipPause(id raft.ServerID, term uint64) {
	isIdle := t.progress.of(string(id)).told == idleRequest{term, uint64(t.member.logs.journal.Last())}
	r, tick := t.member.raft.Load(), time.Now().Truncate(pulseInterval).UnixNano()
	if r != nil && isIdle && t.skippedAt.Swap(tick) != tick {
		go r.VerifyLeader()
	}
}

// hurry has heartbeats sent at once, until done is called.
func (t *transport) hurry() (done func()) {
	t.confirming.Add(1)
	if g := t.group; g.usesPulse() {
		for _, s := range g.servers() {
			nudge(g.node.pulseTo(string(s.ID)).now)
		}
	}
	return func() { t.confirming.Add(-1) }
}

func (n *Node) runPulse(id string, p *pulse) {
	var conn net.Conn
	for idle := 0; ; {
		select {
		case <-p.now:
		case <-time.After(untilTick(pulseInterval)):
		}
		p.mu.Lock()
		beats := p.waiting
		p.waiting, idle = nil, idle+1
		p.running = len(beats) > 0 || (idle < idlePulses && n.alive.Err() == nil)
		running := p.running
		p.mu.Unlock()

		var err error
		if len(beats) > 0 {
			idle = 0
			conn, err = n.sendPulse(id, conn, beats)
		}
		if conn != nil && (err != nil || !running) {
			conn.Close()
			conn = nil
		}
		if !running {
			return
		}
	}
}

// sendPulse answers each heartbeat. It makes the connection if that is nil.
func (n *Node) sendPulse(id string, conn net.Conn, beats []*heartbeat) (_ net.Conn, err error) {
	if conn == nil {
		conn, err = n.root.call(n.alive, id, toPulse, nil)
	}
	accepted := make([]byte, len(beats))
	if err == nil {
		message := binary.BigEndian.AppendUint16(nil, uint16(len(beats)))
		for _, beat := range beats {
			beat.round = beat.from.progress.round.Load()
			message = binary.BigEndian.AppendUint32(message, uint32(beat.Shard))
			message = binary.BigEndian.AppendUint32(message, beat.Generation)
			message = binary.BigEndian.AppendUint64(message, beat.Term)
		}
		_ = conn.SetDeadline(time.Now().Add(2 * electionTimeout)) // it fails only if writing will
		_, err = conn.Write(message)
	}
	if err == nil {
		_, err = io.ReadFull(conn, accepted)
	}
	for i, beat := range beats {
		if err == nil && accepted[i] == 0 {
			beat.answer <- errBusy
		} else {
			beat.answer <- err
		}
	}
	return conn, err
}

func (n *Node) servePulse(leader string, conn net.Conn) {
	const frameBytes = 16
	in, head := bufio.NewReader(conn), make([]byte, frameBytes)
	for {
		if _, err := io.ReadFull(in, head[:2]); err != nil {
			return
		}
		accepted := make([]byte, binary.BigEndian.Uint16(head))
		for i := range accepted {
			if _, err := io.ReadFull(in, head); err != nil {
				return
			}
			beat := beatFrame{placement.ShardID(binary.BigEndian.Uint32(head)), binary.BigEndian.Uint32(head[4:]), binary.BigEndian.Uint64(head[8:])}
			if g := n.group(beat.Shard); g != nil && g.generation == beat.Generation && g.takeBeat(leader, beat.Term) {
				accepted[i] = 1
			}
		}
		if _, err := conn.Write(accepted); err != nil {
			return
		}
	}
}

// takeBeat never waits, since other shards' heartbeats would. One of a new term is refused, and given to Raft in time for the next.
func (g *group) takeBeat(leader string, term uint64) (accepted bool) {
	m := g.member.Load()
	if m == nil || g.alive.Err() != nil {
		return false
	}
	t, answers := m.transport, make(chan raft.RPCResponse, 1)
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(leader), Addr: []byte(leader)}
	rpc := raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: header, Term: term}, RespChan: answers}
	if !t.answerAtOnce(rpc) {
		if !t.passingBeat.Swap(true) {
			go func() {
				defer t.passingBeat.Store(false)
				t.pass(rpc)
			}()
		}
		return false
	}
	select {
	case answer := <-answers:
		resp, ok := answer.Response.(*raft.AppendEntriesResponse)
		return ok && answer.Error == nil && resp.Success && resp.Term == term
	default:
		return false
	}
}

// idleRequest is one without entries, which says that all up to an index is committed.
type idleRequest struct{ term, index uint64 }

func (t *transport) noteAnswered(id raft.ServerID, req *raft.AppendEntriesRequest) {
	if len(req.Entries) == 0 && req.LeaderCommitIndex == req.PrevLogEntry {
		t.progress.change(string(id), func(at *position) { at.told = idleRequest{req.Term, req.PrevLogEntry} })
	}
}

// rest holds back a request that repeats the last. If an entry comes meanwhile, it gives the follower's
// last answer again and reports true, so that the entry need not wait for a round trip.
func (t *transport) rest(id raft.ServerID, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (answered bool) {
	if len(req.Entries) > 0 || req.LeaderCommitIndex != req.PrevLogEntry || !t.group.usesPulse() {
		return false
	}
	appended, missed := t.member.logs.appended.await(), t.missed.await()
	if t.progress.of(string(id)).told != (idleRequest{req.Term, req.PrevLogEntry}) || uint64(t.member.logs.journal.Last()) != req.PrevLogEntry {
		return false
	}
	select {
	case <-appended:
		// Raft takes an answer for a sign of life, so there must have been one.
		answered = time.Since(t.progress.of(string(id)).acked) < 2*pulseInterval
		*resp = raft.AppendEntriesResponse{Term: req.Term, LastLog: req.PrevLogEntry, Success: answered}
	case <-missed:
	case <-t.group.running.Done():
	case <-time.After(untilTick(restTime)):
	}
	return answered
}
