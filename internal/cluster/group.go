package cluster

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/shard/datadir"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const (
	// electionTimeout is how long a node hears nothing before it gives a leader up. With
	// Raft's jitter, a new one is elected within three times that.
	electionTimeout = 500 * time.Millisecond
	// pollInterval is how often a node looks at what sends it no signal.
	pollInterval = 100 * time.Millisecond
	// maxBatch bounds the entries in one request. Raft counts them, whatever their size.
	maxBatch = 16
)

// group is this node's part in one shard's Raft group. Shard 0's is there for as long as the node
// runs, and has no data and no vote while that shard is kept elsewhere.
type group struct {
	node *Node
	// shard and generation are as in the placement map.
	shard      placement.ShardID
	generation uint32
	// config has the options of this shard's broker.
	config Config
	disk   disk.Disk // the shard's folder
	logger *slog.Logger
	// ownFormat is that of the data in its folder when it started, or zero for none.
	ownFormat format.Version
	changing  lock.Mutex // held to judge a change of members, and make it
	// orders holds the newest that a leader has yet to look at.
	orders chan order

	// member is nil until the node has joined the group.
	member  atomic.Pointer[member]
	serving atomic.Pointer[leadership] // nil unless it leads, and is ready to
	// agreedFormat passes from a leadership to the next what [group.agreeOnFormat] has found.
	agreedFormat format.Version
	leaders      leaderTracker
	waitWarning  onceWarner
	dispute      atomic.Pointer[dispute] // nil unless the last digests have left one
	// awaitsVoters is why it may not join the group that it has found, if it has found one.
	awaitsVoters atomic.Pointer[error]
	// deleted is set before it is stopped for good, with its namespace.
	deleted atomic.Bool

	// running ends when the group begins to stop, with any fault as its cause. Alive
	// ends once it has handed over the lead, and takes all its connections with it.
	running, alive context.Context
	stop           context.CancelCauseFunc
	die            context.CancelFunc
	workers        sync.WaitGroup
	stopped        chan struct{}
	err            error // set before stopped is closed
}

func (n *Node) newGroup(id placement.ShardID, options broker.Options) *group {
	g := &group{node: n, shard: id, config: n.config, logger: options.Logger, orders: make(chan order, 1), stopped: make(chan struct{})}
	g.config.Broker, g.config.Broker.Replicas = options, replicas{g}
	g.alive, g.die = context.WithCancel(n.alive)
	g.running, g.stop = context.WithCancelCause(g.alive)
	g.leaders.begin("")
	return g
}

// rejoin opens shard 0, if the folder already belongs to a cluster.
func (g *group) rejoin() (err error) {
	noPeers := api.ErrInvalid.Withf("node %q belongs to no cluster yet: name the nodes with --peers ID=ADDRESS,...", g.config.ID)
	if _, absent := os.Stat(g.config.Broker.Dir); absent != nil && g.config.Broker.Disk == nil && len(g.config.Peers) == 0 {
		return noPeers // before the folder is made
	}
	g.disk, err = g.config.Broker.Shard().Folder()
	if err != nil {
		return err
	}
	g.ownFormat, err = datadir.ReadFormat(g.disk, nil, g.config.newestFormat())
	if err != nil {
		return err
	}
	l, err := openMetaStore(g.disk)
	switch {
	case err != nil:
		return err
	case l == nil && len(g.config.Peers) == 0:
		return noPeers
	case l == nil:
		return nil
	case l.read().node != g.config.ID:
		return errors.Join(api.ErrInvalid.Withf("%s is the data folder of node %q, not of %q: check --node and --data",
			g.disk.Path("."), l.read().node, g.config.ID), l.close())
	}
	return g.resume(l)
}

// resume joins as the member that a folder has been.
func (g *group) resume(l *metaStore) error {
	if err := g.noteLostJournal(l); err != nil {
		return errors.Join(err, l.close())
	}
	return g.join(l)
}

func (g *group) run() {
	defer close(g.stopped)
	defer context.AfterFunc(g.node.running, func() { g.stop(nil) })()
	defer context.AfterFunc(g.running, func() {
		if fault := context.Cause(g.running); !errors.Is(fault, context.Canceled) && !errors.Is(fault, errStartAgain) {
			g.node.stop(fault)
		}
	})()
	if g.member.Load() == nil {
		if err := g.form(); err != nil {
			g.stop(err)
		}
	}
	m := g.member.Load()
	if m != nil {
		defer context.AfterFunc(m.replica.Sound(), func() { g.stop(context.Cause(m.replica.Sound())) })()
		g.workers.Go(func() { g.watchPeers(m) })
		g.workers.Go(func() { g.takeSnapshots(m) })
		g.workers.Go(func() { g.reclaimSpace(m) })
		g.workers.Go(func() { g.compareDigests(m) })
		g.stop(g.supervise(m))
	}
	g.leaders.close()
	g.die()
	if fault := context.Cause(g.running); !errors.Is(fault, context.Canceled) {
		g.err = fault
	}
	if m != nil {
		if err := m.close(); g.err == nil {
			g.err = err
		}
	}
	g.workers.Wait()
}

// supervise leads whenever Raft says so, until the node stops.
func (g *group) supervise(m *member) (err error) {
	for err == nil && g.running.Err() == nil {
		r := m.raft.Load()
		var again <-chan time.Time // for a leader that is unfit, or whose broker has ended
		if r.State() == raft.Leader {
			again = time.After(pollInterval)
		} else {
			g.agreedFormat = 0
		}
		select {
		case <-g.running.Done():
		case <-r.LeaderCh():
		case <-again:
		case request := <-m.restart:
			err = g.replaceRaft(m, request.meanwhile)
			close(request.done)
		}
		switch {
		case r.State() != raft.Leader:
			g.agreedFormat = 0
		case m.wrong.Load() != nil:
			err = g.replaceRaft(m, func() error { return nil }) // which makes it a follower
		case g.unfit(m) == nil && g.votes(g.config.ID): // one without a vote only passes on its entries
			err = g.lead(m, r)
		}
	}
	return err
}

// broker returns the node's own copy, which is for logins and figures only unless it was
// given to [Config.Lead]. It is nil while there is no data. The group may be nil.
func (g *group) broker() *broker.Broker {
	if g == nil {
		return nil
	}
	if m := g.member.Load(); m != nil && m.replica.Applied() > 0 {
		return m.replica.Broker()
	}
	return nil
}

// leading returns the broker that serves, or nil. The group may be nil.
func (g *group) leading() *broker.Broker {
	if g == nil {
		return nil
	}
	if l := g.serving.Load(); l != nil {
		return l.broker
	}
	return nil
}

// record returns what the map says of the shard, or nil if it says nothing of this cluster's.
func (g *group) record() *placement.Shard { return g.node.plan().Shard(g.shard) }

// isElsewhere reports whether the map has the shard on other nodes only.
func (g *group) isElsewhere() bool {
	s := g.record()
	return s != nil && !s.IsHeldBy(g.config.ID)
}

// untilTick returns the time to the next multiple of an interval. The timers of many idle
// shards then fall together, and wake the process once.
func untilTick(interval time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(interval).Add(interval).Sub(now)
}

// pause returns how long one of the group's chores rests. There is one shard 0, and there may be dozens of others.
func (g *group) pause(usual time.Duration) time.Duration {
	if g.shard == placement.Root {
		return usual
	}
	return untilTick(4 * usual)
}
