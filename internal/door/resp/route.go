package resp

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// scope says which namespace a command uses, and so which shard runs it.
type scope uint8

const (
	nowhere scope = iota // any door can run it
	atHome
	named  // by its first argument
	global // for shard 0
	withSubscription
)

func inScope(s scope, commands []command) []command {
	for i := range commands {
		commands[i].scope = s
	}
	return commands
}

// isSharded reports whether any command could be for another shard than this door's.
func (s *Server) isSharded() bool {
	return s.broker.Placement().IsUsed() || !s.broker.Keeps(broker.RootShard)
}

// destination returns the shard that is to run a command, and whether this door can.
func (c *conn) destination(cmd *command, words [][]byte) (_ broker.ShardID, here bool) {
	b := c.server.broker
	switch {
	case !c.server.isSharded():
	case cmd.scope == atHome:
		return b.Enter(c.homeName, uint64(c.id))
	case cmd.scope == named:
		return b.Enter(string(words[1]), uint64(c.id))
	case cmd.scope == global:
		return broker.RootShard, b.Keeps(broker.RootShard)
	case cmd.scope == withSubscription && c.subscribedAt != nil:
		return c.subscribedAt.shard, false
	}
	return b.ID(), true
}

// mayLeave tells why neither a command nor the connection can go to another shard.
func (c *conn) mayLeave(to broker.ShardID) error {
	switch {
	case c.pinned:
		return wire.ErrMoved
	case c.proxied:
		return api.ErrUnavailable.Withf("the namespace has just been given to another shard: try again")
	case c.server.router == nil:
		return api.ErrUnavailable.Withf("this listener cannot reach shard %d: connect to a server's", to)
	}
	return c.mayReach(to)
}

// mayReach keeps a client from learning of the shard of a namespace that is closed to it.
func (c *conn) mayReach(id broker.ShardID) error {
	if s := c.server.broker.Placement().Shard(id); id != broker.RootShard && s != nil {
		return c.mayLocate(s.Namespace)
	}
	return nil
}

func (c *conn) mayLocate(namespace string) error {
	rights, err := c.session.Identity().Rights()
	if err != nil || rights.Monitors() {
		return err
	}
	namespace, _ = slice.Parse(namespace)
	return c.session.Namespace(namespace).MayEnter()
}
