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
	Door string `json:"door"`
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

// Forward returns a connection to a door of the leader, which may be this node. It
// is closed if the leader changes.
func (n *Node) Forward(ctx context.Context, client Forwarded) (net.Conn, error) {
	waiting, cancel := context.WithTimeout(ctx, forwardTime)
	defer cancel()
	for {
		view := n.leaders.current()
		if view.leader == "" && (time.Since(view.since) > leaderlessTime || n.member.Load() == nil || n.running.Err() != nil) {
			return nil, n.leaderless()
		}
		if m := n.member.Load(); view.leader == n.config.ID && m != nil && m.replica.Watch().Hangs() {
			return nil, n.Ready() // Raft is stuck, and hears of no other leader
		}
		if view.leader != "" {
			conn, err := n.forward(waiting, view, client)
			if _, refused := errors.AsType[*api.Error](err); err == nil || (refused && !errors.Is(err, api.ErrUnavailable)) {
				return conn, err
			}
		}
		select {
		case <-view.lasting.Done():
		case <-time.After(pollInterval / 5):
		case <-waiting.Done():
			return nil, api.ErrUnavailable.Withf("node %q cannot reach a leader: use another node, or try again", n.config.ID)
		}
	}
}

func (n *Node) forward(ctx context.Context, view *leaderView, client Forwarded) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(view.lasting, cancel)()
	socket, err := n.call(ctx, view.leader, toForward, &client)
	if err != nil {
		return nil, err
	}
	n.leaders.forwarded.Add(1)
	return &closingConn{closeWith(view.lingering, socket), sync.OnceFunc(func() { n.leaders.forwarded.Add(-1) })}, nil
}

// LeaderView ends when the leader changes. Connections from before should then be left.
func (n *Node) LeaderView() context.Context { return n.leaders.current().lasting }

func (n *Node) admitForwarded(via string, client *Forwarded) (func(net.Conn), error) {
	if client == nil || n.serving.Load() == nil {
		return nil, errNotLeader
	}
	client.Node = via
	serve, err := n.config.Admit(*client)
	if err != nil {
		return nil, err
	}
	return func(conn net.Conn) {
		n.leaders.forwarded.Add(1)
		defer n.leaders.forwarded.Add(-1)
		lend(n.alive, conn, func(conn net.Conn) { serve(access.PassedOn(conn, client.Origin)) })
	}, nil
}

// CatchUp returns the node's own broker once it holds all that was acknowledged
// before the call.
func (n *Node) CatchUp(ctx context.Context) (*broker.Broker, error) {
	leader := n.leaders.current().leader
	if leader == "" {
		return nil, n.leaderless()
	}
	a := n.askMembers(ctx)[leader]
	if a.err != nil || !a.Serving {
		return nil, api.ErrUnavailable.Withf("node %q cannot reach a leader: use another node, or try again", n.config.ID)
	}
	for n.handshake().Applied < a.Applied {
		if err := errors.Join(ctx.Err(), n.running.Err()); err != nil {
			return nil, err
		}
		n.sleep(pollInterval / 5)
	}
	return n.Broker(), nil
}
