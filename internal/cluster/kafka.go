package cluster

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
)

// absentTime is how long a leader goes on telling Kafka's clients of a silent node. It
// is Kafka's own default, broker.session.timeout.ms.
const absentTime = 9 * time.Second

// KafkaDoor is where a member serves Kafka's clients.
type KafkaDoor struct {
	Node string
	// Address is its [Config.Kafka], and RaftHost the host at which this node calls it.
	Address, RaftHost string
	// RaftIP is what its last connection with this node came from, or went to.
	RaftIP netip.Addr
}

// knownDoors is what a node's last handshake has said.
type knownDoors struct {
	kafka, resp string
	// raftIP is its end of that connection, and ownIP this node's.
	raftIP, ownIP netip.Addr
	// greeted is when it was last asked for a sign of life, and silent says that it gave none.
	heard, greeted time.Time
	silent         bool
}

func (n *Node) noteDoors(h handshake, conn net.Conn) {
	n.doors.change(h.Node, func(a *knownDoors) {
		*a = knownDoors{kafka: h.Kafka, resp: h.RESP, raftIP: ipOf(conn.RemoteAddr()), ownIP: ipOf(conn.LocalAddr()), heard: time.Now()}
	})
}

// ipOf returns none, unless the address is TCP's.
func ipOf(address net.Addr) netip.Addr {
	parsed, _ := netip.ParseAddrPort(address.String())
	return parsed.Addr().Unmap()
}

// RaftIP returns [KafkaDoor.RaftIP] of any other node.
func (n *Node) RaftIP(node string) netip.Addr { return n.doors.of(node).raftIP }

// KafkaDoors is for a shard's leader. It returns the doors of the members that it hears from,
// and its own, by id. It asks nobody.
func (n *Node) KafkaDoors(shard broker.ShardID) (doors []KafkaDoor) {
	g := n.group(shard)
	if g == nil {
		return nil
	}
	m, addresses := g.member.Load(), g.addresses()
	recent := func(t time.Time) bool { return time.Since(t) < absentTime }
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		known := n.doors.of(id)
		if id == g.config.ID {
			known = knownDoors{kafka: g.config.Kafka, heard: time.Now()}
		}
		// A new leader may have yet to hear from a node that is well.
		present := recent(known.heard) || recent(g.leaders.current().since) || (m != nil && recent(m.transport.progress.of(id).acked))
		if known.kafka != "" && present {
			host, _, _ := net.SplitHostPort(addresses[id]) // it has been checked
			doors = append(doors, KafkaDoor{id, known.kafka, host, known.raftIP})
		}
	}
	return doors
}
