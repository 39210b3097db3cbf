package contestant

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
)

// These are so many processes, with as many shards.
var (
	FanlogWide3  = fanlogWide(3)
	FanlogWide6  = fanlogWide(6)
	FanlogWide12 = fanlogWide(12)
)

func fanlogWide(nodes int) *Contestant {
	return &Contestant{
		Name:       fmt.Sprint("fanlog-wide-", nodes),
		Durability: FanlogCluster.Durability,
		Method:     fmt.Sprintf("As fanlog, with %d nodes on the one machine and disk, and a namespace of as many shards with three replicas each. The topic has 12 partitions.", nodes),
		locate:     buildFanlog,
		driver:     fanlogClusterDriver{},
		nodes:      nodes,
	}
}

// widen gives the default namespace its shards, and returns once each node leads one and nothing moves.
func (c *fanlogConn) widen(ctx context.Context, shards int) error {
	if err := c.broker.CreateNamespace(ctx, api.DefaultNamespace, api.Placement{Shards: shards}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	for {
		status, err := c.broker.Cluster().Status(ctx)
		if err != nil {
			return fmt.Errorf("the shards have not settled: %w", err)
		}
		leaders := map[string]bool{}
		for _, s := range status.Shards[1:] {
			leaders[s.Leader] = true
		}
		isUnsettled := func(s api.ShardStatus) bool {
			return s.Problem != "" || len(s.Moves) > 0 || len(s.Replicas) != s.WantedReplicas
		}
		if len(leaders) == shards && !slices.ContainsFunc(status.Shards, isUnsettled) {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// GiveWay lets the clients run before the nodes, as if they had machines of their own. They are all one process, which
// would otherwise get less of the cores with each node, so that calls would wait there and not at the nodes.
func (s *Server) GiveWay() error {
	err := lowerPriority(s.process.Pid)
	for _, other := range s.companions {
		err = errors.Join(err, other.GiveWay())
	}
	return err
}

// A Load is what one process has used, or zero where the system does not tell.
type Load struct {
	CPU time.Duration
	// Disk counts the bytes that it has had written to storage, and Sent and Received those of its open TCP connections.
	Disk, Sent, Received int64

	connections map[string]traffic
}

type traffic struct{ sent, received int64 }

// Loads returns that of each node, always in the same order.
func (s *Server) Loads() (all []Load) {
	for _, node := range append([]*Server{s}, s.companions...) {
		pid := node.process.Pid
		all = append(all, Load{CPU: processCPU(pid), Disk: processWrites(pid), connections: processTraffic(pid)})
	}
	return all
}

// Since leaves out the connections that have closed meanwhile.
func (l Load) Since(before Load) Load {
	used := Load{CPU: l.CPU - before.CPU, Disk: l.Disk - before.Disk}
	for name, now := range l.connections {
		then := before.connections[name]
		used.Sent, used.Received = used.Sent+now.sent-then.sent, used.Received+now.received-then.received
	}
	return used
}
