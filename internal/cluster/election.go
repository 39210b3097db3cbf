package cluster

import (
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// An election waits for four writes, one after another: the term and the vote on the candidate, and then on each voter.
// On slow disks it would outlast Raft's timer, and meanwhile another node would pass its pre-vote and split the votes.
const (
	electionWrites = 4
	// slowestElectionWrite bounds the allowance, so that one stall does not put the next election off for long.
	slowestElectionWrite = electionTimeout
)

// electionPace fits a node's elections to the time that it takes to save a term or a vote.
type electionPace struct {
	raft   *atomic.Pointer[raft.Raft]
	saving atomic.Bool
	// decidedBy is when the election of the last save should have ended.
	decidedBy atomic.Pointer[time.Time]
}

// save times a write of the term or the vote.
func (p *electionPace) save(write func() error) error {
	p.saving.Store(true)
	defer p.saving.Store(false)
	start := time.Now()
	err := write()
	took := min(time.Since(start), slowestElectionWrite)
	p.decidedBy.Store(new(time.Now().Add(electionWrites/2*took + electionTimeout/2)))
	p.setTimeout(electionTimeout + electionWrites*took)
	return err
}

// reset is for a node that has a leader.
func (p *electionPace) reset() { p.setTimeout(electionTimeout) }

// setTimeout sets how long a candidate waits before it stands again, from its next round on.
func (p *electionPace) setTimeout(d time.Duration) {
	if r := p.raft.Load(); r != nil {
		c := r.ReloadableConfig()
		c.ElectionTimeout = d
		_ = r.ReloadConfig(c) // which refuses only less than electionTimeout
	}
}

func (p *electionPace) isUnderWay() bool {
	if p.saving.Load() {
		return true
	}
	end := p.decidedBy.Load()
	return end != nil && time.Now().Before(*end)
}

var errElectionUnderWay = errors.New("the node is taking part in another election")

// screenElection returns why a request that is part of an election must not reach Raft, or nil.
func (t *transport) screenElection(command any) error {
	m, isAdmitted := t.member, false
	switch req := command.(type) {
	case *raft.RequestPreVoteRequest:
		if m.pace.isUnderWay() {
			return errElectionUnderWay
		}
		t.admitCandidate(&req.RPCHeader)
		// A pre-vote promises nothing, so any term will do. The election that follows raises the candidate's.
		isAdmitted = m.floor.Load().admits(logEnd{req.LastLogTerm, req.LastLogIndex}, math.MaxUint64)
	case *raft.RequestVoteRequest:
		t.admitCandidate(&req.RPCHeader)
		isAdmitted = m.floor.Load().admits(logEnd{req.LastLogTerm, req.LastLogIndex}, req.Term)
	case *raft.TimeoutNowRequest:
	default:
		return nil
	}
	if m.recovering() && !isAdmitted {
		return errRecovering(t.group.config.ID)
	}
	return nil
}

// admitCandidate lets a node that has missed a change of members vote for a new one, as the Raft
// paper has it. The library would refuse, and the cluster might never have a leader again. It
// reads the header's ID only for that check: the vote itself goes by the address.
func (t *transport) admitCandidate(header *raft.RPCHeader) {
	if ids := voters(t.group.servers()); len(ids) > 0 && !slices.Contains(ids, string(header.ID)) {
		header.ID = []byte(ids[0])
	}
}

// standNow makes the node a candidate, without a pre-vote.
func (t *transport) standNow() {
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}
	t.pass(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header}, RespChan: make(chan raft.RPCResponse, 1)})
}
