package cluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Forwarded describes a client whose connection a node forwards to the leader.
// Its password or token is in the bytes that follow, for the leader to judge.
type Forwarded struct {
	Door  string         `json:"door"`
	Shard broker.ShardID `json:"shard,omitempty"`
	// Auth is the setting of the node that it came by.
	Auth auth.Mode `json:"auth,omitempty"`
	access.Origin
}

const (
	// A client waits out an election, but not a lost quorum: it is refused once
	// there has been no leader for leaderlessTime, and after forwardTime in any case.
	leaderlessTime = 2 * electionTimeout
	forwardTime    = 5 * electionTimeout
)

// Forward returns a connection to a door of a shard's leader, which may be this node. It is
// closed if that stops leading, or goes silent.
func (n *Node) Forward(ctx context.Context, client Forwarded) (net.Conn, error) {
	return n.connectToLeader(ctx, toForward, client)
}

func (n *Node) connectToLeader(ctx context.Context, p purpose, client Forwarded) (conn net.Conn, err error) {
	if !n.Placement().IsUsed() {
		return n.root.connectByView(ctx, p, client)
	}
	err = n.atLeader(ctx, client.Shard, func(ctx context.Context, leader string) error {
		socket, err := n.root.call(ctx, leader, p, &client)
		if err == nil {
			answering, release := n.watchPeer(leader)
			conn = &closingConn{closeWith(answering, socket), sync.OnceFunc(release)}
		}
		return err
	})
	return conn, err
}

// connectByView is for a cluster in which every node has shard 0, and some may be of a release that knows no other.
func (g *group) connectByView(ctx context.Context, p purpose, client Forwarded) (net.Conn, error) {
	waiting, cancel := context.WithTimeout(ctx, forwardTime)
	defer cancel()
	for {
		view := g.leaders.current()
		if view.leader == "" && (time.Since(view.since) > leaderlessTime || g.member.Load() == nil || g.running.Err() != nil) {
			return nil, g.leaderless()
		}
		if m := g.member.Load(); view.leader == g.config.ID && m != nil && m.replica.Watch().Hangs() {
			return nil, g.ready() // Raft is stuck, and hears of no other leader
		}
		if view.leader != "" {
			conn, err := g.connectInView(waiting, view, p, client)
			if isFinal(err) {
				return conn, err
			}
		}
		select {
		case <-view.lasting.Done():
		case <-time.After(pollInterval / 5):
		case <-waiting.Done():
			return nil, api.ErrUnavailable.Withf("node %q cannot reach a leader: use another node, or try again", g.config.ID)
		}
	}
}

func (g *group) connectInView(ctx context.Context, view *leaderView, p purpose, client Forwarded) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(view.lasting, cancel)()
	socket, err := g.call(ctx, view.leader, p, &client)
	if err != nil {
		return nil, err
	}
	g.leaders.forwarded.Add(1)
	lifetime, end := g.lifetimeIn(view)
	return &closingConn{closeWith(lifetime, socket), sync.OnceFunc(func() {
		end()
		g.leaders.forwarded.Add(-1)
	})}, nil
}

// lifetimeIn is that of a connection to a view's leader. Once the placement map is used, a view also ends
// when this node gives up its replica of shard 0, which is no reason to cut off its clients.
func (g *group) lifetimeIn(view *leaderView) (_ context.Context, end func()) {
	lifetime, cancel := context.WithCancel(context.Background())
	unhook := context.AfterFunc(view.lingering, func() {
		defer cancel()
		if !g.node.Placement().IsUsed() || g.running.Err() != nil {
			return
		}
		answering, release := g.node.watchPeer(view.leader)
		defer release()
		select {
		case <-answering.Done():
		case <-g.running.Done():
		case <-lifetime.Done():
		}
	})
	return lifetime, func() {
		unhook()
		cancel()
	}
}

// isFinal reports whether a leader has taken a call, or has refused it as any other would.
func isFinal(err error) bool {
	_, refused := errors.AsType[*api.Error](err)
	return err == nil || (refused && !errors.Is(err, api.ErrUnavailable))
}

// LeaderView ends when shard 0's leader changes. Idle connections from before should then be left.
func (n *Node) LeaderView() context.Context { return n.root.leaders.current().lasting }

func (n *Node) admitForwarded(via string, client *Forwarded) (func(net.Conn), error) {
	if client == nil {
		return nil, errNotLeader
	}
	g := n.group(client.Shard)
	if g.leading() == nil {
		return nil, errNotLeader
	}
	client.Node = via
	serve, err := g.config.Admit(*client)
	if err != nil {
		return nil, err
	}
	return func(conn net.Conn) {
		g.leaders.forwarded.Add(1)
		defer g.leaders.forwarded.Add(-1)
		lend(n.alive, conn, func(conn net.Conn) { serve(access.PassedOn(conn, client.Origin)) })
	}, nil
}

// CatchUp returns the node's own broker of shard 0 once it holds all that was acknowledged
// before the call. A node that has no replica of that returns its copy of the control state.
func (n *Node) CatchUp(ctx context.Context) (*broker.Broker, error) {
	g := n.root
	if g.isElsewhere() {
		return n.ControlCopy(), nil
	}
	leader := g.leaders.current().leader
	if leader == "" {
		return nil, g.leaderless()
	}
	a := g.askMembers(ctx)[leader]
	if a.err != nil || !a.Serving {
		return nil, api.ErrUnavailable.Withf("node %q cannot reach a leader: use another node, or try again", g.config.ID)
	}
	for g.handshake().Applied < a.Applied {
		if err := errors.Join(ctx.Err(), g.running.Err()); err != nil {
			return nil, err
		}
		g.sleep(pollInterval / 5)
	}
	return g.broker(), nil
}
