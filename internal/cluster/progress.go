package cluster

import (
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// progress is what a leader has seen of its followers. Raft knows, but does not tell.
type progress struct {
	// round grows with each read that must be confirmed.
	round atomic.Uint64
	peerTable[position]
}

type position struct {
	has     uint64 // the last entry, or the one that the snapshot being sent will give it
	heard   time.Time
	copying bool
	// It still accepted this term when it got a request that was sent in this round.
	term, round uint64
	acked       time.Time
	// told is the last request that it has taken, unless a heartbeat has failed since.
	told idleRequest
}

func (p *progress) note(id raft.ServerID, has uint64, copying bool) {
	p.change(string(id), func(at *position) { at.has, at.heard, at.copying = has, time.Now(), copying })
}

func (p *progress) noteAck(id raft.ServerID, term, round uint64) {
	p.change(string(id), func(at *position) {
		at.acked = time.Now()
		if term > at.term || (term == at.term && round > at.round) {
			at.term, at.round = term, round
		}
	})
}

// confirms reports whether most voters have accepted a leader's term since a round began.
func (p *progress) confirms(members []raft.Server, leader string, term, round uint64) bool {
	ids, acks := voters(members), 0
	for _, id := range ids {
		if at := p.of(id); id == leader || (at.term == term && at.round >= round) {
			acks++
		}
	}
	return acks >= majority(len(ids))
}
