package shard

import (
	"context"
	"errors"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Consensus is what a leader needs of its cluster.
type Consensus interface {
	// Propose hands over an entry, and may block until there is room for it. Wait
	// returns nil once [Replica.Apply] has had it. An error that matches
	// [api.ErrUnavailable] promises that it never will.
	Propose(data []byte) (wait func() error)
	// Confirm fails unless a majority still takes this node for the leader.
	Confirm() error
	// Format is the newest that every member is known to be able to run.
	Format() format.Version
}

// maxFlights is how many entries may be on their way: one to the leader's disk,
// one to the followers', and one through apply.
const maxFlights = 3

var errDeposed = machine.ErrOutOfChain

// raftCommitter commits by a leader's consensus. [Replica.Apply] applies and answers.
type raftCommitter struct {
	s         *Shard
	consensus Consensus
	flights   *flights
	link      machine.Link // of the last entry
	crowding  crowding
}

func (*raftCommitter) depth() int { return maxFlights }

func (c *raftCommitter) confirm() error { return c.consensus.Confirm() }

func (c *raftCommitter) commit(b *batch) {
	c.link.Number++
	b.Link = c.link
	size := 32
	for _, call := range b.calls {
		size += call.bytes + 96
	}
	b.data = b.encode(make([]byte, 0, size), c.s.Format())
	alone, committed := c.crowding.start(len(b.calls), len(b.data))
	b.committed = committed
	c.flights.start(b)
	b.wait = c.consensus.Propose(b.data)
	if alone {
		b.wait = sync.OnceValue(b.wait)
		_ = b.wait() // finish sees to the error
	}
}

// finish gives a batch up, unless it has been applied.
func (c *raftCommitter) finish(b *batch) {
	err := b.wait()
	if c.flights.land(b.data) == nil {
		return
	}
	c.s.halt(errDeposed)
	switch {
	case errors.Is(err, api.ErrUnavailable):
		c.s.finish(b, errDeposed)
	case err == nil: // it is committed, but the replica has failed
		c.s.finish(b, cause.OutcomeUnknown(context.Cause(c.s.running)))
	default:
		c.s.finish(b, cause.OutcomeUnknown(err))
	}
}

// flights are a leader's entries that are neither applied nor given up. Whoever
// takes one out answers its calls.
type flights struct {
	mu sync.Mutex
	// byData knows an entry by its very bytes, which Raft hands back.
	byData map[*byte]*batch
}

func (f *flights) start(b *batch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.byData[&b.data[0]] = b
}

func (f *flights) land(data []byte) *batch {
	if len(data) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	b := f.byData[&data[0]]
	delete(f.byData, &data[0])
	return b
}
