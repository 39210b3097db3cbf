package cluster

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// A node that has a replica of a shard knows its leader from Raft. Any other asks the replicas, and
// remembers the answer until it proves wrong. So finding a leader never needs shard 0.

// route is what a node has found out about a shard's leader.
type route struct {
	leader atomic.Pointer[string] // nil if it is not known
	// sighted is nil unless Kafka's clients have been told of the shard.
	sighted atomic.Pointer[sighting]
	// away reports that the last look has found no leader, and none to come. Checking is set while [Node.IsAway] looks again.
	away, checking atomic.Bool

	asking lock.Mutex // held for a search, and guards the rest
	asked  time.Time
	// hopeless reports that the last search has found neither a leader nor an election that could soon give one.
	hopeless bool
}

// searchRest is how long the result of a search stands.
const searchRest = pollInterval / 2

func (n *Node) routeTo(id placement.ShardID) *route {
	r, known := n.routes.Load(id)
	if !known {
		r, _ = n.routes.LoadOrStore(id, new(route))
	}
	return r.(*route)
}

// atLeader calls try with a shard's leader, until that takes the call or refuses it as any other would. It
// waits out an election, but not a lost majority. The context of a try ends if its node goes silent.
func (n *Node) atLeader(ctx context.Context, id placement.ShardID, try func(ctx context.Context, leader string) error) error {
	for start := time.Now(); ; {
		leader, err := n.findLeader(ctx, id)
		n.routeTo(id).away.Store(err != nil)
		if err != nil {
			return err
		}
		if leader != "" {
			if err := n.tryLeader(ctx, leader, try); isFinal(err) {
				return err
			}
			n.routeTo(id).leader.Store(nil)
		}
		if time.Since(start) > forwardTime || !backoff.Sleep(ctx, pollInterval/5) {
			return api.ErrUnavailable.Withf("node %q cannot reach the leader of %s: use another node, or try again", n.config.ID, n.describe(id))
		}
	}
}

// IsAway implements [broker.Host]. Nobody is sent to a shard that is, so this looks for it again.
func (n *Node) IsAway(id broker.ShardID) bool {
	r := n.routeTo(id)
	away := r.away.Load()
	if away && r.checking.CompareAndSwap(false, true) {
		go func() {
			defer r.checking.Store(false)
			if leader, _ := n.findLeader(n.running, id); leader != "" {
				r.away.Store(false)
			}
			backoff.Sleep(n.running, pollInterval)
		}()
	}
	return away
}

func (n *Node) tryLeader(ctx context.Context, leader string, try func(context.Context, string) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answering, release := n.watchPeer(leader)
	defer release()
	defer context.AfterFunc(answering, cancel)()
	return try(ctx, leader)
}

func (n *Node) describe(id placement.ShardID) string {
	return cmp.Or(n.Placement().Shard(id), &placement.Shard{ID: id}).Describe()
}

// findLeader returns "" while one may soon be elected.
func (n *Node) findLeader(ctx context.Context, id placement.ShardID) (string, error) {
	if n.running.Err() != nil {
		return "", api.ErrUnavailable.Withf("node %q is stopping: use another node", n.config.ID)
	}
	if err := n.Placement().Unserved(id); err != nil {
		return "", err
	}
	if g := n.group(id); g != nil {
		// Raft hears of no other leader while the disk hangs.
		if m, leader := g.member.Load(), g.leaders.current().leader; leader != "" && m != nil && !m.replica.Watch().Hangs() {
			return leader, nil
		}
	}
	r := n.routeTo(id)
	if leader := r.leader.Load(); leader != nil {
		return *leader, nil
	}
	r.asking.Lock()
	defer r.asking.Unlock()
	s := cmp.Or(n.plan().Shard(id), &placement.Shard{ID: id})
	if r.leader.Load() == nil && time.Since(r.asked) >= searchRest && ctx.Err() == nil {
		n.search(r, s)
	}
	if leader := r.leader.Load(); leader != nil {
		return *leader, nil
	} else if r.hopeless {
		return "", api.ErrUnavailable.Withf("%s has no leader that node %q can reach: bring back a majority of its replicas on nodes %q, or see \"fanlog cluster status\"", n.describe(id), n.config.ID, s.Nodes)
	}
	return "", nil
}

// search asks all replicas at once, and returns as soon as the leader answers.
func (n *Node) search(r *route, s *placement.Shard) {
	holders := s.Holders()
	answers := make(chan answer, len(holders))
	for _, id := range holders {
		go func() { answers <- n.askAbout(n.running, id, s.ID) }() // which outlasts the search, so that its connection is kept
	}
	defer func() { r.asked = time.Now() }()
	reached, electing := 0, false
	timeout := time.NewTimer(electionTimeout)
	defer timeout.Stop()
collect:
	for range holders {
		select {
		case a := <-answers:
			if a.err == nil && a.Serving {
				r.leader.Store(&a.Node)
				r.hopeless = false
				return
			}
			if a.err == nil && a.Cluster != "" {
				reached, electing = reached+1, electing || a.Leaderless <= leaderlessTime
			}
		case <-timeout.C:
			break collect
		}
	}
	r.hopeless = reached < majority(len(s.Nodes)) || !electing
}

// Leader returns the node that leads a shard, and the address of its RESP door, or "" if that is shut.
func (n *Node) Leader(ctx context.Context, id broker.ShardID) (node, address string, err error) {
	if !n.Placement().IsUsed() { // so no client has a reason to ask
		return n.root.leaders.current().leader, "", nil
	}
	err = n.atLeader(ctx, id, func(ctx context.Context, leader string) error {
		a := n.askAbout(ctx, leader, id)
		if a.err != nil || !a.Serving {
			return errNotLeader
		}
		node, address = leader, a.RESP
		return nil
	})
	if host, port, unnamed := net.SplitHostPort(address); unnamed == nil && host == "" { // it listens on all of its addresses
		host, _, _ = net.SplitHostPort(n.addressesOf([]string{node})[node])
		address = net.JoinHostPort(host, port)
	}
	return node, address, err
}

// A leader that is deposed closes its clients' connections. One that loses power or is cut off cannot, so a node asks
// each one that it relays to for signs of life. It counts intervals, so that its own pause is not held against the other.
const (
	probeInterval = electionTimeout / 2
	missedProbes  = 5
	// watchLinger keeps a watch going between short uses.
	watchLinger = 8
)

type peerWatch struct {
	// answering is nil unless the node is being watched.
	answering context.Context
	users     *atomic.Int64
}

// watchPeer returns a context that ends if a node goes silent before release is called.
func (n *Node) watchPeer(id string) (answering context.Context, release func()) {
	if id == n.config.ID {
		return n.alive, func() {}
	}
	w := n.watches.change(id, func(w *peerWatch) {
		if w.answering == nil {
			answering, silent := context.WithCancel(n.alive)
			*w = peerWatch{answering, new(atomic.Int64)}
			go n.runWatch(id, *w, silent)
		}
		w.users.Add(1)
	})
	return w.answering, func() { w.users.Add(-1) }
}

func (n *Node) runWatch(id string, w peerWatch, silent context.CancelFunc) {
	var missed atomic.Int64
	var probing sync.WaitGroup
	defer probing.Wait()
	defer silent()
	probing.Go(func() {
		for backoff.Sleep(w.answering, untilTick(probeInterval)) {
			if _, err := n.exchange(w.answering, id, request{}); err == nil {
				missed.Store(0)
			}
		}
	})
	for unused, over := 0, false; !over && backoff.Sleep(w.answering, untilTick(probeInterval)); {
		isSilent := missed.Add(1) > missedProbes
		n.watches.change(id, func(listed *peerWatch) {
			unused++
			if w.users.Load() > 0 {
				unused = 0
			}
			over = isSilent || unused > watchLinger
			if over {
				*listed = peerWatch{}
			}
		})
		if isSilent {
			n.forgetLeader(id)
		}
	}
}

func (n *Node) forgetLeader(id string) {
	for _, r := range n.routes.Range {
		if leader := r.(*route).leader.Load(); leader != nil && *leader == id {
			r.(*route).leader.CompareAndSwap(leader, nil)
		}
	}
}
