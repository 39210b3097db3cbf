package kafka

import (
	"cmp"
	"hash/crc32"
	"net/netip"
	"slices"

	"github.com/fanlog/fanlog/internal/rules/access"
)

// Node is a member of a cluster that has a Kafka door.
type Node struct {
	Name string
	// Address has a port. Without a host, the node listens on all of its addresses, of
	// which the other nodes use RaftHost. That may be a name, for RaftIP.
	Address  Address
	RaftHost string
	RaftIP   netip.Addr
	// outside marks the one that a client has reached, if it does not keep the shard.
	outside bool
}

// endpoint is a node as a client is told of it.
type endpoint struct {
	id   int32
	host string
	port int32
}

// brokers is the cluster as one client is told of it. Any node serves any request, so the
// leader is named for all partitions and groups only to save the hop through a follower.
type brokers struct {
	all             []endpoint
	leader, reached endpoint
	// replicas has the ids of those that keep the shard. The leader is first, which Kafka's tools take for the preferred one.
	replicas []int32
}

// brokerID depends on nothing but the name, so it outlasts any change of members. It
// stays in the lower half, since Java's client numbers coordinators from the top.
func brokerID(node string) int32 {
	if node == "" { // it runs alone
		return 0
	}
	return int32(crc32.ChecksumIEEE([]byte(node)) >> 2)
}

func (c *conn) brokers() brokers {
	local, _ := netip.ParseAddrPort(c.socket.LocalAddr().String()) // other listeners than TCP's need Advertise
	via, advertise := c.server.Node, c.server.Advertise
	if origin, _ := access.OriginOf(c.socket); origin.Node != "" {
		via = origin.Node
		advertise, _ = ParseAddress(origin.Advertise) // its node has checked it
	}
	var nodes []Node
	if c.server.Nodes != nil {
		nodes = c.server.Nodes()
	}
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == via }) {
		nodes = append(nodes, Node{Name: via, RaftIP: c.server.RaftIP(via), outside: true})
	}
	return describeBrokers(nodes, c.server.Node, via, advertise, local)
}

// describeBrokers is for a client that has reached the node via at an address.
func describeBrokers(nodes []Node, leader, via string, advertise Address, local netip.AddrPort) brokers {
	host := local.Addr().Unmap().String()
	reached := endpoint{brokerID(via), cmp.Or(advertise.Host, host), int32(cmp.Or(advertise.Port, local.Port()))}
	b := brokers{all: []endpoint{reached}, leader: reached, reached: reached}
	// A client that has come by another network than the nodes' own may have no way into that.
	onRaftNetwork := slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == via && n.RaftIP == local.Addr().Unmap() })
	for _, n := range nodes {
		if n.Name == via {
			continue
		}
		e := endpoint{brokerID(n.Name), cmp.Or(n.Address.Host, n.RaftHost), int32(n.Address.Port)}
		reachable := n.Address.Host != "" || onRaftNetwork
		if n.Address.Host == "" && isLoopback(n.RaftHost) { // it is on the same machine
			e.host, reachable = reached.host, true
		}
		if n.Name == leader && reachable {
			b.leader = e
		}
		b.all = append(b.all, e)
	}
	slices.SortFunc(b.all, func(x, y endpoint) int { return cmp.Compare(x.id, y.id) })
	for _, e := range b.all {
		switch {
		case e == reached && slices.ContainsFunc(nodes, func(n Node) bool { return n.outside }):
		case e == b.leader:
			b.replicas = slices.Insert(b.replicas, 0, e.id)
		default:
			b.replicas = append(b.replicas, e.id)
		}
	}
	return b
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host) // a name gives an address that is no loopback
	return host == "localhost" || ip.IsLoopback()
}

// includes reports whether there are ids, and each is a broker's.
func (b brokers) includes(ids []int32) bool {
	return len(ids) > 0 && !slices.ContainsFunc(ids, func(id int32) bool {
		return !slices.ContainsFunc(b.all, func(e endpoint) bool { return e.id == id })
	})
}

// reachedCoordinator reports whether the client has connected to the leader's address,
// which behind a load balancer is every node's.
func (b brokers) reachedCoordinator() bool {
	return b.reached.host == b.leader.host && b.reached.port == b.leader.port
}
