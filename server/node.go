package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// node is a server's part in a cluster.
type node struct {
	*cluster.Node
	config Config
	gate   *gate
	// started is closed once Node is set, which its callbacks may not wait for.
	started chan struct{}

	services  services
	declaring declaring
	// configured is closed by [declaring.configured].
	configured chan struct{}
	// forwarded are the HTTP connections that other nodes pass on.
	forwarded *accept.Handover
	http      *http.Server
	serving   sync.WaitGroup // that server
	owner     api.Broker
}

func (c *Config) inCluster() bool {
	return c.Node+c.Raft+c.RaftCert+c.RaftKey+c.RaftCA != "" || c.RaftListener != nil || len(c.Peers) > 0
}

const leastMoveRate = 64 << 10

// planNode checks the settings of a cluster, and changes nothing.
func planNode(config Config) (_ cluster.Config, listen string, _ error) {
	c := cluster.Config{ID: config.Node, Peers: config.Peers, Zone: config.Zone, MoveRate: config.MoveRate, Version: version()}
	listen, ok := listenAddress(cmp.Or(config.Raft, config.Peers[config.Node]), config.Bind)
	if config.RaftListener != nil {
		listen, ok = config.RaftListener.Addr().String(), true
	}
	switch {
	case config.Node == "":
		return c, "", api.ErrInvalid.Withf("a node of a cluster needs an id: give it one with --node")
	case !ok:
		return c, "", api.ErrInvalid.Withf("--raft %.100q is not an address: say where node %q listens to the others, such as %s:7000", config.Raft, config.Node, DefaultBind)
	case config.MoveRate != 0 && config.MoveRate < leastMoveRate:
		return c, "", api.ErrInvalid.Withf("move_rate cannot be %d bytes a second: give at least 64KiB, or leave it out", config.MoveRate)
	case config.Memory:
		return c, "", api.ErrInvalid.Withf("a node of a cluster must keep its Raft log and votes on disk: give it --data in place of --memory")
	case config.Sync != 0:
		return c, "", api.ErrInvalid.Withf("a cluster answers only once a majority has synced: leave out --sync")
	case config.RaftCert+config.RaftKey+config.RaftCA == "":
	case config.RaftCert == "" || config.RaftKey == "" || config.RaftCA == "":
		return c, "", api.ErrInvalid.Withf("TLS between nodes needs all of --raft-cert, --raft-key and --raft-ca, as PEM files")
	default:
		files := &certificates{
			cert: config.RaftCert, key: config.RaftKey, clientCA: config.RaftCA, logger: config.Logger,
			pairFlags: "--raft-cert and --raft-key", caFlag: "--raft-ca",
		}
		if err := files.load(); err != nil {
			return c, "", err
		}
		c.Credentials = files.current
	}
	return c, listen, c.Check(listen)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func startNode(ctx, running context.Context, config Config, c cluster.Config, listen string, gate *gate) (_ *node, err error) {
	n := &node{config: config, gate: gate, started: make(chan struct{}), forwarded: accept.NewHandover()}
	n.services.ofShards, n.services.draining = map[broker.ShardID]*service{}, running
	c.Broker = config.brokerOptions() // whose Auth is settled only now
	c.Broker.Adjust(ctx)
	n.configured = make(chan struct{})
	c.Broker.Configured, n.declaring.configured = n.configured, sync.OnceFunc(func() { close(n.configured) })
	c.Listener = config.RaftListener
	if c.Listener == nil {
		c.Listener, err = net.Listen("tcp", listen)
		if err != nil {
			return nil, fmt.Errorf("cannot listen on %s for --raft (%w): free that address, or pass another", listen, withoutAddress(err))
		}
	}
	c.Listener = nodeListener{c.Listener, gate.sockets}
	c.Lead, c.Admit = n.lead, n.admit
	n.Node, err = cluster.Start(c)
	if err != nil {
		return nil, err
	}
	close(n.started)
	if err := config.checkLogins(n.ownBroker()); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.owner, err = client.Dial(context.Background(), wire.LeaderAddress, client.ConnectLater(), client.Dialer(n.forwardAsOwner))
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// ownBroker returns one with the node's own copy of the accounts, or nil while it has none.
func (n *node) ownBroker() *broker.Broker { return cmp.Or(n.ControlCopy(), n.Broker()) }

func (n *node) forwardAsOwner(ctx context.Context, _, _ string) (net.Conn, error) {
	owner := access.Origin{Owner: true}
	if lobby := n.lobby(); lobby != nil {
		return piped(lobby.taker("resp", owner)), nil
	}
	return n.Forward(ctx, cluster.Forwarded{Door: "resp", Auth: auth.Off, Origin: owner})
}

// forwardClient is [cluster.Node.Forward], with the second socket that a relayed client takes counted.
func (n *node) forwardClient(ctx context.Context, client cluster.Forwarded) (net.Conn, error) {
	sockets := n.gate.sockets
	if !sockets.take(sockets.forClients) {
		return nil, sockets.refusal()
	}
	conn, err := n.Forward(ctx, client)
	if err != nil {
		sockets.release()
		return nil, err
	}
	return sockets.hold(conn), nil
}

// lead opens doors to a broker, once it has the node's configuration.
func (n *node) lead(b *broker.Broker) error {
	<-n.started
	switch {
	case b.ID() != broker.RootShard:
		if b.Placement().Unserved(b.ID()) != nil {
			n.declaring.unfinished.Store(b.ID(), true)
		}
	case b.Placement().IsUsed(): // so the configuration may wait for other shards, and shard 0 must not
		if err := n.config.checkAccounts(b); err != nil {
			return err
		}
	case n.config.declaresShards() && b.Shard().Format() > format.V1:
		// Only a leader that serves can create them. No client comes before the accounts do.
		b.Shard().Go(func() { n.declareFirstShards(b) })
		return nil
	default:
		if err := n.declareAsLeader(b); err != nil {
			return err
		}
	}
	n.openDoors(b)
	return nil
}

// close returns once the node has stopped, and its doors with it.
func (n *node) close() error {
	err := n.Close()
	n.services.wait()
	return errors.Join(err, n.owner.Close())
}

// RaftAddr returns the "host:port" at which a node of a cluster listens to the others, or "".
func (s *Server) RaftAddr() string {
	if s.node == nil {
		return ""
	}
	return s.node.Addr().String()
}
