package resp

import (
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// With these a client does its own routing, as the Go client does. None needs shard 0.
var shardCommands = []command{
	{usage: "FL.LOCATE name", run: (*conn).locate},
	{usage: "FL.SHARD shard", run: (*conn).pin},
	{usage: "FL.LEADER shard", run: (*conn).leader},
	{usage: "FL.PROVE challenge", run: (*conn).prove, beforeLogin: true},
}

func (c *conn) locate(a *arguments) error {
	namespace := a.string()
	if err := c.mayLocate(namespace); err != nil {
		return err
	}
	m, w := c.server.broker.Placement(), c.reply()
	ids := m.ShardsOf(namespace)
	if len(ids) <= 1 {
		w.Int(int64(m.Locate(namespace)))
		return nil
	}
	w.Array(len(ids))
	for _, id := range ids {
		w.Int(int64(id))
	}
	return nil
}

// shard reads the id of one. To a client that may not use it, it is as one that has been deleted.
func (c *conn) shard(a *arguments) (broker.ShardID, error) {
	number := a.uint64()
	if err := a.finish(); err != nil {
		return 0, err
	}
	if err := c.session.Identity().Err(); err != nil {
		return 0, err
	}
	id := broker.ShardID(min(number, math.MaxUint32))
	if id != broker.RootShard && (c.server.broker.Placement().Shard(id) == nil || c.mayReach(id) != nil) {
		return 0, wire.ErrMoved.Withf("shard %d keeps none of your namespaces: ask FL.LOCATE again", number)
	}
	return id, nil
}

func (c *conn) pin(a *arguments) error {
	words := [][]byte{[]byte("FL.SHARD"), a.rest[0]}
	id, err := c.shard(a)
	switch {
	case err != nil:
		return err
	case !c.server.broker.Keeps(id):
		return c.handOver(id, words)
	case len(c.upstreams) > 0 && (c.hasTied || c.subscribedAt != nil):
		return api.ErrInvalid.Withf("this connection has a consumer or a subscription that may be in another shard: send FL.SHARD on a new one")
	}
	c.dropUpstreams()
	c.pinned = true
	return c.ok(nil)
}

func (c *conn) leader(a *arguments) error {
	id, err := c.shard(a)
	if err != nil {
		return err
	}
	var leader, self handover.Leader
	if router := c.server.router; router != nil {
		c.flush()
		self = router.Self()
		leader, err = router.Leader(c.serving, id)
	}
	if err != nil {
		return err
	}
	w := c.reply()
	w.Map(3)
	for _, word := range []string{"address", leader.Address, "key", keyOf(leader), "own_key", keyOf(self)} {
		w.String(word)
	}
	return nil
}

// keyOf is what a node proves itself with. Only clients that have logged in are told it.
func keyOf(node handover.Leader) string {
	if node.Node == "" {
		return ""
	}
	return wire.Proof(node.Cluster, node.Node)
}

func (c *conn) prove(a *arguments) error {
	var self handover.Leader
	if c.server.router != nil {
		self = c.server.router.Self()
	}
	c.reply().String(wire.Proof(keyOf(self), a.string()))
	return nil
}
