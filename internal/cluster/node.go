// Package cluster keeps copies of a broker's shards on several nodes, with hashicorp/raft. Each shard
// is one Raft group: its journal is the log, apply the state machine, and a checkpoint the snapshot.
// Elections, replication and membership are all the library's. Placement and routing are ours.
//
// # Guarantees
//
//   - A change is answered once a majority of its shard's replicas has synced it, and the leader has applied it.
//   - Only a shard's leader serves it. Any other node passes its clients on, with who they are.
//   - A shard goes on while any other has no leader, shard 0 too.
//   - Nodes talk only to nodes of their own cluster, and off loopback only by mutual TLS.
//   - A replica whose folder is new or was emptied does not vote until it has caught up, but as one of two voters, for a node that has all it had.
//   - A node deletes a replica only once it has seen that a majority of the others has all of it, or with its namespace.
//   - A node whose disk hangs, or whose data is wrong, does not lead. One whose disk is slow hands over.
package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// Node is this process's part in a cluster.
type Node struct {
	config    Config
	logger    *slog.Logger
	processID string // tells this process from another with the same id
	inbound   *accept.Loop

	root    *group
	control controlCopy
	keeper  keeper
	// caughtUp is set once the node has been ready with all its replicas.
	caughtUp atomic.Bool

	processes peerTable[peerProcess]
	doors     peerTable[knownDoors]
	idle      peerTable[[]*exchangeConn]
	pulses    peerTable[*pulse]
	watches   peerTable[peerWatch]
	routes    sync.Map // has a *route under each placement.ShardID that has been looked for
	moves     pacer

	// running ends when the node begins to stop, with any fault as its cause. Alive
	// ends once it has handed over its leads, and takes all connections with it.
	running, alive context.Context
	stop           context.CancelCauseFunc
	die            context.CancelFunc
	stopped        chan struct{}
	err            error // set before stopped is closed
}

// Start opens a node, which goes on to find or form its cluster. It closes the
// config's listener, also if it fails.
func Start(config Config) (*Node, error) {
	n := &Node{config: config, logger: config.Broker.Logger, processID: rand.Text(), stopped: make(chan struct{})}
	n.config.Broker.Cluster, n.config.Broker.Host = n, n
	if config.Dial == nil {
		n.config.Dial = socket.Dial
	}
	n.moves.rate, n.keeper.wake = cmp.Or(config.MoveRate, defaultMoveRate), make(chan struct{}, 1)
	n.alive, n.die = context.WithCancel(context.Background())
	n.running, n.stop = context.WithCancelCause(n.alive)
	n.inbound = accept.New("cluster", n.logger, n.receive)
	if err := n.open(); err != nil {
		n.die()
		return nil, errors.Join(err, config.Listener.Close())
	}
	go n.run()
	return n, nil
}

func (n *Node) open() error {
	if err := n.config.Broker.Share(); err != nil {
		return err
	}
	n.root = n.newGroup(placement.Root, n.config.Broker)
	if err := n.root.rejoin(); err != nil {
		return err
	}
	m := n.root.member.Load()
	if m == nil {
		return nil
	}
	if err := n.reopenControlCopy(); err != nil {
		n.die()
		return errors.Join(err, m.close())
	}
	return nil
}

func (n *Node) run() {
	defer close(n.stopped)
	var listening, keeping sync.WaitGroup
	listening.Go(func() { n.stop(n.inbound.Serve(n.config.Listener)) })
	keeping.Go(n.keepReplicas)
	go n.root.run()
	<-n.running.Done()
	keeping.Wait()

	// The others must still reach this node while its groups hand over.
	groups := n.groups()
	for _, g := range groups {
		<-g.alive.Done()
	}
	n.die()
	_ = n.inbound.Shutdown(n.alive) // which has ended, so this waits for no peer
	listening.Wait()
	if fault := context.Cause(n.running); !errors.Is(fault, context.Canceled) {
		n.err = fault
	}
	for _, g := range groups {
		<-g.stopped
		n.err = cmp.Or(n.err, g.err)
	}
	n.err = cmp.Or(n.err, n.control.close())
}

// Broker returns the node's own copy of shard 0, which is for logins and figures only
// unless it was given to [Config.Lead]. It is nil while the node has none.
func (n *Node) Broker() *broker.Broker { return n.root.broker() }

// AwaitServing reports whether a broker that was given to [Config.Lead] has begun to serve, or else is done.
func (n *Node) AwaitServing(b *broker.Broker) bool {
	for n.group(b.ID()).leading() != b {
		select {
		case <-b.Done():
			return false
		case <-time.After(pollInterval / 10):
		}
	}
	return true
}

// Replica is [Node.Broker] for any shard.
func (n *Node) Replica(shard broker.ShardID) *broker.Broker { return n.group(shard).broker() }

// Addr is where the node listens to others.
func (n *Node) Addr() net.Addr { return n.config.Listener.Addr() }

// ClusterID is empty until the node has joined one.
func (n *Node) ClusterID() string {
	if m := n.root.member.Load(); m != nil {
		return m.meta.read().cluster
	}
	return ""
}

// Done is closed when the node begins to stop.
func (n *Node) Done() <-chan struct{} { return n.running.Done() }

// Close hands over the leads that the node has, and stops it. It returns the
// fault that had stopped it, if one had, and is safe twice.
func (n *Node) Close() error {
	n.stop(nil)
	<-n.stopped
	return n.err
}
