package kafka

import (
	"fmt"
	"net/netip"
	"testing"
)

func TestAClientIsSentToTheLeaderWhereItCanGetThere(t *testing.T) {
	for name, c := range map[string]struct{ leaderHost, raftNetwork, reached, want string }{
		"advertised":          {"a.example.com", "10.0.0.", "192.0.2.2:9092", "a.example.com:9091"},
		"one network":         {"", "10.0.0.", "10.0.0.2:9092", "10.0.0.1:9091"},
		"a network of nodes":  {"", "10.0.0.", "192.0.2.2:9092", "192.0.2.2:9092"},
		"all on this machine": {"", "127.0.0.", "192.0.2.2:9092", "192.0.2.2:9091"},
	} {
		nodes := []Node{
			{Name: "a", Address: Address{c.leaderHost, 9091}, RaftHost: c.raftNetwork + "1"},
			{Name: "b", Address: Address{"", 9092}, RaftHost: "b.internal", RaftIP: netip.MustParseAddr(c.raftNetwork + "2")},
		}
		b := describeBrokers(nodes, "a", "b", Address{}, netip.MustParseAddrPort(c.reached))
		same(t, name, fmt.Sprint(b.leader.host, ":", b.leader.port), c.want)
		same(t, name+": brokers", len(b.all), 2)
	}
}

func TestTheNodeThatWasReachedIsAReplicaOnlyIfItKeepsTheShard(t *testing.T) {
	local := netip.MustParseAddrPort("10.0.0.1:9092")
	for via, brokers := range map[string]int{"a": 2, "c": 3} {
		nodes := []Node{{Name: "a", RaftHost: "a.internal", RaftIP: local.Addr()}, {Name: "b", RaftHost: "b.internal"}}
		if via == "c" {
			nodes = append(nodes, Node{Name: via, RaftIP: local.Addr(), outside: true})
		}
		b := describeBrokers(nodes, "b", via, Address{}, local)
		same(t, via+": leader", b.leader.host, "b.internal")
		same(t, via+": replicas", fmt.Sprint(b.replicas), fmt.Sprint([]int32{brokerID("b"), brokerID("a")}))
		same(t, via+": brokers", len(b.all), brokers)
	}
}
