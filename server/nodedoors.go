package server

import (
	"context"
	"net"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/kafka"
)

// A node's listeners stay open all along. What stands behind them depends on the cluster:
//
//	with only shard 0   that shard's doors if the node leads it, and else a relay to the leader's
//	with more           the lobby: doors to the node's copy of the control state, which log a
//	                    client in, and hand it or its requests over to its shard's leader

// services are the doors of a node's brokers.
type services struct {
	mu sync.RWMutex
	// ofShards has those of the shards that the node leads.
	ofShards map[broker.ShardID]*service
	lobby    *service // nil until its first client
	// draining ends when the server begins to stop.
	draining context.Context
	closed   bool
	closing  sync.WaitGroup
}

// serviceOf returns nil unless the node leads a shard.
func (n *node) serviceOf(id broker.ShardID) *service {
	n.services.mu.RLock()
	defer n.services.mu.RUnlock()
	return n.services.ofShards[id]
}

// leading returns nil unless the node leads a shard, and that takes clients.
func (n *node) leading(id broker.ShardID) *broker.Broker {
	if s := n.serviceOf(id); s != nil && !n.holdsBack(id) {
		return s.broker
	}
	return nil
}

func (n *node) surroundings(draining <-chan struct{}) surroundings {
	return surroundings{draining: draining, ready: n.Ready, router: nodeRouter{n}, raftIP: n.RaftIP, leading: n.leading, kafkaShards: n.kafkaShards}
}

// openDoors opens them to a broker that leads, until that is done.
func (n *node) openDoors(b *broker.Broker) {
	id, all := b.ID(), &n.services
	in := n.surroundings(b.Done())
	in.kafkaNodes = func() []kafka.Node { return kafkaNodes(n.KafkaDoors(id)) }
	s := newService(b, n.config, in)
	all.mu.Lock()
	defer all.mu.Unlock()
	select {
	case <-b.Done(): // and the next leadership's may be there already
		return
	default:
	}
	all.ofShards[id] = s
	all.closing.Go(func() {
		<-b.Done()
		all.mu.Lock()
		if all.ofShards[id] == s {
			delete(all.ofShards, id)
		}
		all.mu.Unlock()
		s.shutDown()
	})
}

// lobby returns nil while the cluster has only shard 0, and once the server has stopped.
func (n *node) lobby() *service {
	b, all := n.ControlCopy(), &n.services
	if b == nil {
		return nil
	}
	all.mu.RLock()
	s := all.lobby
	all.mu.RUnlock()
	if s != nil {
		return s
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.lobby == nil && !all.closed {
		s := newService(b, n.config, n.surroundings(all.draining.Done()))
		all.lobby = s
		all.closing.Go(func() {
			<-all.draining.Done()
			s.shutDown()
		})
	}
	return all.lobby
}

// wait returns once all doors have closed, which follows the node's own end.
func (all *services) wait() {
	all.mu.Lock()
	all.closed = true
	all.mu.Unlock()
	all.closing.Wait()
}

// admit takes a client that another node passes on.
func (n *node) admit(v cluster.Forwarded) (func(net.Conn), error) {
	s, sockets := n.serviceOf(v.Shard), n.gate.sockets
	switch {
	case s == nil:
		return nil, api.ErrUnavailable.Withf("node %q is not the leader", n.config.Node)
	case s.broker.Auth().IsLaxerThan(v.Auth):
		return nil, api.ErrForbidden.Withf("this node asks for logins, but its leader %q would let anyone in: give all nodes the same --auth and users", n.config.Node)
	case v.Door == declareDoor:
		return func(conn net.Conn) { n.serveDeclaration(s.broker, conn) }, nil
	case !v.Owner && n.holdsBack(v.Shard):
		return nil, api.ErrUnavailable.Withf("shard %d is being set up by the configuration: try again", v.Shard)
	case !v.Owner && sockets.open.Load() > sockets.forClients:
		err := sockets.refusal()
		n.gate.warn(v.Remote.String(), err.Error())
		return nil, err
	case v.Door == "http":
		return n.forwarded.Hand, nil
	case s.loops[v.Door] == nil:
		return nil, api.ErrInvalid.Withf("node %q does not listen for %.40q", n.config.Node, v.Door)
	}
	return s.loops[v.Door].Take, nil
}

// front returns what stands at one of the node's listeners in place of a door.
func (n *node) front(door string) *accept.Loop {
	var loop *accept.Loop
	loop = accept.New(door, n.config.Logger, func(socket net.Conn) {
		if s := n.lobby(); s != nil {
			s.loops[door].Take(socket)
		} else if s := n.serviceOf(broker.RootShard); s != nil {
			s.loops[door].Take(socket)
		} else {
			n.relay(loop.Serving, door, socket, loop.Clients)
		}
	})
	return loop
}
