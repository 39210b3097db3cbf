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

func TestTheNodeThatWasReachedStandsInForLeadersThatCannotBe(t *testing.T) {
	nodes := []Node{
		{Name: "a", RaftHost: "a.internal", RaftIP: netip.MustParseAddr("10.0.0.1")},
		{Name: "b", RaftHost: "b.internal"},
		{Name: "c", RaftHost: "c.internal", Address: Address{Host: "c.example.com"}},
	}
	for reached, want := range map[string]string{"10.0.0.1:9092": "b.internal c.example.com  ", "192.0.2.1:9092": "192.0.2.1 c.example.com  "} {
		b, leaders := describeBrokers(nodes, "a", "a", Address{}, netip.MustParseAddrPort(reached)), ""
		b.spreadOver([]Shard{{"b", []string{"b", "gone"}}, {"c", []string{"c"}}, {"", []string{"gone"}}})
		for partition := range int32(3) {
			leaders += b.homeOf(3+partition).leader.host + " "
		}
		same(t, "leaders from "+reached, leaders, want)
		same(t, "absent", b.homeOf(0).absent, []int32{brokerID("gone")})
	}
}
