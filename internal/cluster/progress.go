package cluster

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// progress is what a leader has seen of its followers. Raft knows, but does not tell.
type progress struct {
	// round grows with each read that must be confirmed.
	round atomic.Uint64

	mu   sync.Mutex
	byID map[raft.ServerID]position
}

type position struct {
	has     uint64 // the last entry, or the one that the snapshot being sent will give it
	heard   time.Time
	copying bool
	// It still accepted this term when it got a request that was sent in this round.
	term, round uint64
	acked       time.Time
}

func (p *progress) of(id raft.ServerID) position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byID[id]
}

func (p *progress) change(id raft.ServerID, change func(*position)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byID == nil {
		p.byID = map[raft.ServerID]position{}
	}
	at := p.byID[id]
	change(&at)
	p.byID[id] = at
}

func (p *progress) note(id raft.ServerID, has uint64, copying bool) {
	p.change(id, func(at *position) { at.has, at.heard, at.copying = has, time.Now(), copying })
}

func (p *progress) noteAck(id raft.ServerID, term, round uint64) {
	p.change(id, func(at *position) {
		at.acked = time.Now()
		if term > at.term || (term == at.term && round > at.round) {
			at.term, at.round = term, round
		}
	})
}

// confirms reports whether most voters have accepted a leader's term since a round began.
func (p *progress) confirms(members []raft.Server, leader raft.ServerID, term, round uint64) bool {
	voters, acks := 0, 0
	for _, s := range members {
		if s.Suffrage != raft.Voter {
			continue
		}
		voters++
		if at := p.of(s.ID); s.ID == leader || (at.term == term && at.round >= round) {
			acks++
		}
	}
	return 2*acks > voters
}
