package broker

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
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

var errDeposed = api.ErrUnavailable.Withf("this node has stopped leading the cluster: connect again")

// Lead makes the current broker serve, and returns it once it has applied all that
// earlier leaders committed. It stops by itself if one of its entries is not
// committed. Whatever the result, [Replica.Follow] must come before the next call.
func (r *Replica) Lead(consensus Consensus) (*Broker, error) {
	r.changing.Lock()
	defer r.changing.Unlock()
	b := r.Broker()
	b.mu.Lock()
	b.editCatalog(func() { b.consensus = consensus })
	b.following = false
	for _, box := range b.mailboxes {
		b.touch(box)
	}
	b.mu.Unlock()
	b.startProposing()
	return b, b.serveFromNow(consensus.Format())
}

// Resign refuses new calls, and returns once those under way are answered.
func (b *Broker) Resign() {
	b.halt(errDeposed)
	b.flights.crew.Wait()
}

// startProposing is [Broker.startCommitting] for a leader. The goroutines only
// wait for their entries, which [Replica.Apply] applies and answers.
func (b *Broker) startProposing() {
	turn := make(chan struct{}, 1)
	next := link{chain: rand.Uint64()} // belongs to the turn
	for range maxFlights {
		b.flights.crew.Add(1)
		b.workers.Go(func() {
			defer b.flights.crew.Done()
			for {
				turn <- struct{}{}
				calls := b.proposals.take()
				if calls == nil {
					<-turn
					return
				}
				next.number++
				e := &entry{link: next, time: b.clock.now(), calls: calls}
				data := b.encode(make([]byte, 0, e.sizeHint()), e)
				b.flights.start(e, data)
				wait := b.consensus.Propose(data)
				<-turn
				b.giveUpUnlessApplied(data, wait())
			}
		})
	}
}

func (b *Broker) giveUpUnlessApplied(data []byte, err error) {
	e := b.flights.land(data)
	if e == nil {
		return
	}
	b.halt(errDeposed)
	switch {
	case errors.Is(err, api.ErrUnavailable):
		b.finish(e, errDeposed)
	case err == nil: // it is committed, but the replica has failed
		b.finish(e, outcomeUnknown(context.Cause(b.running)))
	default:
		b.finish(e, outcomeUnknown(err))
	}
}

// flights are a leader's entries that are neither applied nor given up. Whoever
// takes one out answers its calls.
type flights struct {
	mu sync.Mutex
	// byData knows an entry by its very bytes, which Raft hands back.
	byData map[*byte]*entry
	crew   sync.WaitGroup
}

func (f *flights) start(e *entry, data []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byData == nil {
		f.byData = map[*byte]*entry{}
	}
	f.byData[&data[0]] = e
}

func (f *flights) land(data []byte) *entry {
	if len(data) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	e := f.byData[&data[0]]
	delete(f.byData, &data[0])
	return e
}

// link is an entry's place among those of one leader. Raft may lose one of them
// and yet commit the next, if the node is elected again in between, and a
// publisher's order would then have a hole. So an entry counts only if it starts
// a chain or follows on from the last. A broker that runs alone leaves it zero.
type link struct{ chain, number uint64 }

func (l *link) code(c *codec.Coder) {
	codec.Uint(c, &l.chain)
	codec.Uint(c, &l.number)
}

func (l link) follows(last link) bool {
	return l.number == 1 || l == link{last.chain, last.number + 1}
}
