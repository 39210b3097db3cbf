package clustersim

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster"
)

// greeter is the door of a shard's leader. It sends the shard's id.
func greeter(id broker.ShardID) func(net.Conn) {
	return func(conn net.Conn) {
		defer conn.Close()
		_, _ = conn.Write([]byte{byte(id)}) // the caller notes if it does not arrive
	}
}

// expectRoutes keeps all faults as they are until these hosts have found each leader that they can reach.
func (w *world) expectRoutes(hosts ...*host) {
	for _, s := range w.currentSpaces()[1:] {
		for _, h := range hosts {
			w.await(resumeTime, fmt.Sprintf("%s's finding the leader of shard %d", h.id, s.shard), func() error {
				node := w.node(h)
				if node == nil || s.deleted.Load() || !w.couldRoute(h, node, s.shard) {
					return nil
				}
				return w.callLeader(node, s.shard)
			})
		}
	}
}

// couldRoute reports whether a sound host reaches a sound leader that its own map lists.
func (w *world) couldRoute(h *host, node *cluster.Node, id broker.ShardID) bool {
	m, leaders := node.Placement(), w.leadersOf(id)
	if len(leaders) == 0 || m.Unserved(id) != nil || m.Node(h.id) == nil || !w.hasSoundMajority(id) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.isSound(h) && h != w.leaving && !slices.ContainsFunc(leaders, func(l leader) bool {
		return !w.isSound(l.host) || !m.Shard(id).IsHeldBy(l.host.id) || !w.network.joins(h.address, l.host.address)
	})
}

func (w *world) callLeader(node *cluster.Node, id broker.ShardID) error {
	ctx, cancel := context.WithTimeout(w.running, 2*callTime)
	defer cancel()
	// Only a leader's broker answers at all, and it refuses this in its answer.
	if _, err := node.Call(ctx, broker.Callee{Shard: id}, []byte("{}")); err != nil {
		return err
	}
	conn, err := node.Forward(ctx, cluster.Forwarded{Door: "test", Shard: id})
	if err != nil {
		return err
	}
	greeting := make([]byte, 1)
	deadline, _ := ctx.Deadline()
	err = conn.SetDeadline(deadline)
	if err == nil {
		_, err = io.ReadFull(conn, greeting)
	}
	if err == nil && greeting[0] != byte(id) {
		w.failf("a client of shard %d is passed on to shard %d", id, greeting[0])
	}
	return errors.Join(err, conn.Close())
}
