package cluster

import (
	"maps"
	"net"
	"net/netip"
	"slices"
	"time"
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

// kafkaAddress is what a node's last handshake has said.
type kafkaAddress struct {
	text   string
	raftIP netip.Addr
	heard  time.Time
}

func (n *Node) noteKafkaAddress(h handshake, from net.Addr) {
	remote, _ := netip.ParseAddrPort(from.String()) // none, unless it is TCP's
	n.kafka.change(h.Node, func(a *kafkaAddress) { *a = kafkaAddress{h.Kafka, remote.Addr().Unmap(), time.Now()} })
}

// KafkaDoors is for a leader. It returns the doors of the members that it hears from,
// and its own, by id. It asks nobody.
func (n *Node) KafkaDoors() (doors []KafkaDoor) {
	m, addresses := n.member.Load(), n.addresses()
	recent := func(t time.Time) bool { return time.Since(t) < absentTime }
	for _, id := range slices.Sorted(maps.Keys(addresses)) {
		known := n.kafka.of(id)
		if id == n.config.ID {
			known = kafkaAddress{text: n.config.Kafka, heard: time.Now()}
		}
		// A new leader may have yet to hear from a node that is well.
		present := recent(known.heard) || recent(n.leaders.current().since) || (m != nil && recent(m.transport.progress.of(id).acked))
		if known.text != "" && present {
			host, _, _ := net.SplitHostPort(addresses[id]) // it has been checked
			doors = append(doors, KafkaDoor{id, known.text, host, known.raftIP})
		}
	}
	return doors
}
