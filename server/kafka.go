package server

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"github.com/fanlog/fanlog/internal/door/kafka"
)

// kafkaAddress is what a node tells the others of its Kafka door, which listens at an
// address or is shut. It has no host if the door listens on all, and advertises none.
func kafkaAddress(advertise, listening string) string {
	bound, err := netip.ParseAddrPort(listening)
	if err != nil {
		return ""
	}
	a, _ := kafka.ParseAddress(advertise) // check has refused a bad one
	if ip := bound.Addr().Unmap(); a.Host == "" && !ip.IsUnspecified() {
		a.Host = ip.String()
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(int(cmp.Or(a.Port, bound.Port()))))
}

func (n *node) kafkaNodes() (nodes []kafka.Node) {
	for _, door := range n.KafkaDoors() {
		if address, ok := kafka.ParseAddress(door.Address); ok {
			nodes = append(nodes, kafka.Node{Name: door.Node, Address: address, RaftHost: door.RaftHost, RaftIP: door.RaftIP})
		}
	}
	return nodes
}
