// Package cluster keeps copies of one broker on several nodes, with hashicorp/raft.
// The journal is Raft's log, apply is its state machine, and a checkpoint is its
// snapshot. Elections, replication and membership are all the library's.
//
// # Guarantees
//
//   - A change is answered once a majority has synced it, and the leader has applied it.
//   - Only the leader serves. Any other node passes its clients on to it, with who they are.
//   - Nodes talk only to nodes of their own cluster, and off loopback only by mutual TLS.
//   - A node whose folder was emptied does not vote until it has caught up again.
//   - A node whose disk hangs, or whose data is wrong, does not lead. One whose disk is slow hands over.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/lock"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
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

// Node is this process's part in a cluster.
type Node struct {
	config    Config
	disk      disk.Disk // the data folder
	logger    *slog.Logger
	processID string // tells this process from another with the same id
	// ownFormat is that of the data in its folder when it started, or zero for none.
	ownFormat format.Version
	inbound   *accept.Loop
	changing  lock.Mutex // held to judge a change of members, and make it

	// member is nil until the node knows its cluster.
	member  atomic.Pointer[member]
	serving atomic.Pointer[leadership] // nil unless it leads, and is ready to
	// agreedFormat passes from a leadership to the next what [Node.agreeOnFormat] has found.
	agreedFormat format.Version
	leaders      leaderTracker
	processes    peerTable[peerProcess]
	waitWarning  onceWarner
	dispute      atomic.Pointer[dispute] // nil unless the last digests have left one
	kafka        peerTable[kafkaAddress]
	// awaitsVoters is why it may not join the cluster that it has found, if it has found one.
	awaitsVoters atomic.Pointer[error]

	// running ends when the node begins to stop, with any fault as its cause. Alive
	// ends once it has handed over the lead, and takes all connections with it.
	running, alive context.Context
	stop           context.CancelCauseFunc
	die            context.CancelFunc
	workers        sync.WaitGroup
	stopped        chan struct{}
	err            error // set before stopped is closed
}

// Start opens a node, which goes on to find or form its cluster. It closes the
// config's listener, also if it fails.
func Start(config Config) (*Node, error) {
	n := &Node{config: config, logger: config.Broker.Logger, processID: rand.Text(), stopped: make(chan struct{})}
	n.config.Broker.Cluster, n.config.Broker.Host, n.config.Broker.Replicas = oneShard{n}, oneShard{n}, replicas{n}
	if config.Dial == nil {
		n.config.Dial = new(net.Dialer).DialContext
	}
	n.alive, n.die = context.WithCancel(context.Background())
	n.running, n.stop = context.WithCancelCause(n.alive)
	n.leaders.begin("")
	n.inbound = accept.New("cluster", n.logger, n.receive)
	if err := n.rejoin(); err != nil {
		n.die()
		return nil, errors.Join(err, config.Listener.Close())
	}
	n.workers.Go(func() { n.stop(n.inbound.Serve(config.Listener)) })
	go n.run()
	return n, nil
}

// rejoin starts a node whose folder already belongs to a cluster.
func (n *Node) rejoin() (err error) {
	noPeers := api.ErrInvalid.Withf("node %q belongs to no cluster yet: name the nodes with --peers ID=ADDRESS,...", n.config.ID)
	if _, absent := os.Stat(n.config.Broker.Dir); absent != nil && n.config.Broker.Disk == nil && len(n.config.Peers) == 0 {
		return noPeers // before the folder is made
	}
	n.disk, err = n.config.Broker.Shard().Folder()
	if err != nil {
		return err
	}
	n.ownFormat, err = datadir.ReadFormat(n.disk, nil, n.config.newestFormat())
	if err != nil {
		return err
	}
	l, err := openMetaStore(n.disk)
	switch {
	case err != nil:
		return err
	case l == nil && len(n.config.Peers) == 0:
		return noPeers
	case l == nil:
		return nil
	case l.read().node != n.config.ID:
		return errors.Join(api.ErrInvalid.Withf("%s is the data folder of node %q, not of %q: check --node and --data",
			n.disk.Path("."), l.read().node, n.config.ID), l.close())
	}
	if err := n.noteLostJournal(l); err != nil {
		return errors.Join(err, l.close())
	}
	return n.join(l)
}

func (n *Node) run() {
	defer close(n.stopped)
	if n.member.Load() == nil {
		if err := n.form(); err != nil {
			n.stop(err)
		}
	}
	m := n.member.Load()
	if m != nil {
		defer context.AfterFunc(m.replica.Sound(), func() { n.stop(context.Cause(m.replica.Sound())) })()
		n.workers.Go(func() { n.watchPeers(m) })
		n.workers.Go(func() { n.takeSnapshots(m) })
		n.workers.Go(func() { n.reclaimSpace(m) })
		n.workers.Go(func() { n.compareDigests(m) })
		n.stop(n.supervise(m))
	}
	n.leaders.close()
	n.die()
	_ = n.inbound.Shutdown(n.alive) // which has ended, so this waits for no peer
	if fault := context.Cause(n.running); !errors.Is(fault, context.Canceled) {
		n.err = fault
	}
	if m != nil {
		if err := m.close(); n.err == nil {
			n.err = err
		}
	}
	n.workers.Wait()
}

// supervise leads whenever Raft says so, until the node stops.
func (n *Node) supervise(m *member) (err error) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for err == nil && n.running.Err() == nil {
		r := m.raft.Load()
		select {
		case <-n.running.Done():
		case <-r.LeaderCh():
		case <-ticker.C:
		case request := <-m.restart:
			err = n.replaceRaft(m, request.meanwhile)
			close(request.done)
		}
		switch {
		case r.State() != raft.Leader:
			n.agreedFormat = 0
		case m.wrong.Load() != nil:
			err = n.replaceRaft(m, func() error { return nil }) // which makes it a follower
		case n.unfit(m) == nil:
			err = n.lead(m, r)
		}
	}
	return err
}

// Broker returns the node's own copy, which is for logins and figures only unless
// it was given to [Config.Lead]. It is nil until the node has the cluster's accounts.
func (n *Node) Broker() *broker.Broker {
	if m := n.member.Load(); m != nil && m.replica.Applied() > 0 {
		return m.replica.Broker()
	}
	return nil
}

// Addr is where the node listens to others.
func (n *Node) Addr() net.Addr { return n.config.Listener.Addr() }

// Done is closed when the node begins to stop.
func (n *Node) Done() <-chan struct{} { return n.running.Done() }

// Close hands over the lead if the node has it, and stops the node. It returns the
// fault that had stopped it, if one had, and is safe twice.
func (n *Node) Close() error {
	n.stop(nil)
	<-n.stopped
	return n.err
}
