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

// Shard says which nodes keep one. Its Leader is empty while there is none.
type Shard struct {
	Leader   string
	Replicas []string
}

// endpoint is a node as a client is told of it.
type endpoint struct {
	id   int32
	host string
	port int32
}

// noEndpoint stands for a leader while there is none.
var noEndpoint = endpoint{id: -1, port: -1}

func (e endpoint) sharesAddress(other endpoint) bool {
	return e.host == other.host && e.port == other.port
}

// brokers is the cluster as one client is told of it. Unless its namespace is wide, any node serves any
// request, so the leader is named for all partitions and groups only to save the hop through a follower.
type brokers struct {
	all             []endpoint
	leader, reached endpoint
	// replicas has the ids of those that keep the shard. The leader is first, which Kafka's tools take for the preferred one.
	replicas []int32
	// reachable has the other nodes that the client can get to, by name.
	reachable map[string]endpoint
	// homes is nil unless the namespace is wide, and has one for each slice. The first is the leader's.
	homes []home
}

// home is where some partitions are.
type home struct {
	leader                    endpoint
	replicas, present, absent []int32
}

func (b brokers) homeOf(partition int32) home {
	if b.homes == nil {
		return home{leader: b.leader, replicas: b.replicas, present: b.replicas}
	}
	return b.homes[int(max(partition, 0))%len(b.homes)]
}

// spreadOver makes them those of a wide namespace. The node that was reached stands in for a leader that cannot be.
func (b *brokers) spreadOver(shards []Shard) {
	listed := b.mergeByAddress()
	for _, s := range shards {
		h := home{leader: listed[cmp.Or(b.reachable[s.Leader], b.reached).id]}
		if s.Leader == "" {
			h.leader = noEndpoint
		}
		for _, name := range s.Replicas {
			switch e, isListed := listed[brokerID(name)]; {
			case !isListed:
				h.absent = append(h.absent, brokerID(name))
			case slices.Contains(h.present, e.id):
			case e == h.leader:
				h.present = slices.Insert(h.present, 0, e.id)
			default:
				h.present = append(h.present, e.id)
			}
		}
		h.replicas = slices.Concat(h.present, h.absent)
		b.homes = append(b.homes, h)
	}
	b.leader, b.replicas = b.homes[0].leader, b.homes[0].replicas
}

// mergeByAddress makes one broker of the nodes behind a load balancer, and returns each node's broker by the
// node's own id. librdkafka knows one broker at an address, and so would find only one of several leaders there.
func (b *brokers) mergeByAddress() map[int32]endpoint {
	listed := map[int32]endpoint{}
	var merged []endpoint
	for _, e := range b.all {
		at := slices.IndexFunc(merged, e.sharesAddress)
		if at < 0 {
			at, merged = len(merged), append(merged, e)
		}
		listed[e.id] = merged[at]
	}
	b.all, b.reached = merged, listed[b.reached.id]
	return listed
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
	var shards []Shard
	if ids := c.server.broker.Placement().ShardsOf(c.namespace); len(ids) > 1 && c.server.Shards != nil {
		shards, nodes = c.server.Shards(c.open, ids)
	} else if c.server.Nodes != nil {
		nodes = c.server.Nodes()
	}
	if len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == via }) {
		nodes = append(nodes, Node{Name: via, RaftIP: c.server.RaftIP(via), outside: true})
	}
	b := describeBrokers(nodes, c.server.Node, via, advertise, local)
	if shards != nil {
		b.spreadOver(shards)
	}
	return b
}

// describeBrokers is for a client that has reached the node via at an address.
func describeBrokers(nodes []Node, leader, via string, advertise Address, local netip.AddrPort) brokers {
	host := local.Addr().Unmap().String()
	reached := endpoint{brokerID(via), cmp.Or(advertise.Host, host), int32(cmp.Or(advertise.Port, local.Port()))}
	b := brokers{all: []endpoint{reached}, leader: reached, reached: reached, reachable: map[string]endpoint{}}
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
		if reachable {
			b.reachable[n.Name] = e
		}
		b.all = append(b.all, e)
	}
	b.leader = cmp.Or(b.reachable[leader], reached)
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
	return b.reached.sharesAddress(b.leader)
}
