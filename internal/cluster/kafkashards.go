package cluster

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
)

// Any node tells Kafka's clients of all shards of a wide namespace, also of those that it has no part in.

// KafkaShard says which nodes keep one. Its Leader is empty while there is none.
type KafkaShard struct {
	Leader   string
	Replicas []string
}

// sighting is who was found to lead a shard, if anyone.
type sighting struct {
	leader string
	at     time.Time
}

// KafkaShards also returns the doors of their nodes that are present, and this node's own, by id.
// It asks other nodes only for what it has not heard lately, and waits for about an election's timeout at most.
func (n *Node) KafkaShards(ctx context.Context, ids []broker.ShardID) ([]KafkaShard, []KafkaDoor) {
	shards, plan, nodes := make([]KafkaShard, len(ids)), n.plan(), map[string]bool{}
	var asking sync.WaitGroup
	for i, id := range ids {
		if s := plan.Shard(id); s != nil {
			shards[i].Replicas = s.Holders()
		}
		for _, node := range shards[i].Replicas {
			nodes[node] = true
		}
		var known bool
		shards[i].Leader, known = n.recentLeader(id)
		if !known {
			asking.Go(func() { shards[i].Leader = n.sightLeader(ctx, id) })
		}
	}
	delete(nodes, n.config.ID)
	others := slices.Sorted(maps.Keys(nodes))
	for _, id := range others {
		n.greetIfQuiet(id, &asking)
	}
	asking.Wait()

	var doors []KafkaDoor
	own, addresses := KafkaDoor{Node: n.config.ID, Address: n.config.Kafka}, n.addressesOf(append(others, n.config.ID))
	hostOf := func(id string) string {
		host, _, _ := net.SplitHostPort(addresses[id]) // it has been checked
		return host
	}
	for _, id := range others {
		known := n.doors.of(id)
		own.RaftIP = cmp.Or(own.RaftIP, known.ownIP)
		if known.kafka != "" && (!known.silent || time.Since(known.heard) < absentTime) {
			doors = append(doors, KafkaDoor{id, known.kafka, hostOf(id), known.raftIP})
		}
	}
	if own.Address != "" {
		own.RaftHost = hostOf(own.Node)
		doors = append(doors, own)
	}
	return shards, doors
}

func (n *Node) recentLeader(id broker.ShardID) (leader string, known bool) {
	if g := n.group(id); g != nil && !g.isElsewhere() {
		// Raft hears of no other leader while the disk hangs.
		if m := g.member.Load(); m != nil && !m.replica.Watch().Hangs() {
			return g.leaders.current().leader, true
		}
	}
	if s := n.routeTo(id).sighted.Load(); s != nil && time.Since(s.at) < electionTimeout {
		return s.leader, true
	}
	return "", false
}

func (n *Node) sightLeader(ctx context.Context, id broker.ShardID) string {
	waiting, cancel := context.WithTimeout(ctx, electionTimeout)
	defer cancel()
	leader, _, _ := n.Leader(waiting, id) // none is an answer too
	if ctx.Err() == nil {
		n.routeTo(id).sighted.Store(&sighting{leader, time.Now()})
	}
	return leader
}

// greetIfQuiet asks a node for a sign of life. That is waited for only if nothing is known of the node.
func (n *Node) greetIfQuiet(id string, waiting *sync.WaitGroup) {
	due := false
	known := n.doors.change(id, func(k *knownDoors) {
		due = time.Since(k.heard) > absentTime/3 && time.Since(k.greeted) > 2*electionTimeout
		if due {
			k.greeted = time.Now()
		}
	})
	greet := func() {
		ctx, cancel := context.WithTimeout(n.running, electionTimeout)
		defer cancel()
		_, err := n.exchange(ctx, id, request{})
		n.doors.change(id, func(k *knownDoors) {
			k.silent = err != nil
			if err == nil {
				k.heard = time.Now()
			}
		})
	}
	if known.heard.IsZero() && !known.silent {
		waiting.Go(greet)
	} else if due {
		go greet()
	}
}
