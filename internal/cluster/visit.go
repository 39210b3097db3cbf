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

// Visitor is a client that a node passes on to the leader, as that node has met it.
// Its password or token is in the bytes that follow, for the leader to judge.
type Visitor struct {
	Door string `json:"door"`
	// Auth is the setting of the node that it came by.
	Auth auth.Mode `json:"auth,omitempty"`
	access.Origin
}

const (
	// A visitor waits out an election, but not a lost quorum: it is refused once
	// there has been no leader for electionTime, and after visitTime in any case.
	electionTime = 2 * patience
	visitTime    = 5 * patience
)

// Visit returns a connection to a door of the leader, which may be this node. It
// is closed if the leader changes.
func (n *Node) Visit(ctx context.Context, v Visitor) (net.Conn, error) {
	patient, cancel := context.WithTimeout(ctx, visitTime)
	defer cancel()
	for {
		r := n.reigns.current()
		if r.leader == "" && (time.Since(r.since) > electionTime || n.member.Load() == nil || n.running.Err() != nil) {
			return nil, n.leaderless()
		}
		if m := n.member.Load(); r.leader == n.config.ID && m != nil && m.replica.Watch().Hangs() {
			return nil, n.Ready() // Raft is stuck, and hears of no other leader
		}
		if r.leader != "" {
			conn, err := n.visit(patient, r, v)
			if _, refused := errors.AsType[*api.Error](err); err == nil || (refused && !errors.Is(err, api.ErrUnavailable)) {
				return conn, err
			}
		}
		select {
		case <-r.lasting.Done():
		case <-time.After(beat / 5):
		case <-patient.Done():
			return nil, api.ErrUnavailable.Withf("node %q cannot reach a leader: use another node, or try again", n.config.ID)
		}
	}
}

func (n *Node) visit(ctx context.Context, r *reign, v Visitor) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.lasting, cancel)()
	socket, err := n.call(ctx, r.leader, toVisit, &v)
	if err != nil {
		return nil, err
	}
	forget := context.AfterFunc(r.lingering, func() { socket.Close() })
	n.reigns.countVisits(+1)
	return &closingConn{socket, sync.OnceFunc(func() {
		forget()
		n.reigns.countVisits(-1)
	})}, nil
}

// Reign ends when the leader changes. Connections from before should then be left.
func (n *Node) Reign() context.Context { return n.reigns.current().lasting }

func (n *Node) admitVisitor(via string, v *Visitor) (func(net.Conn), error) {
	if v == nil || n.serving.Load() == nil {
		return nil, errNotLeader
	}
	v.Node = via
	serve, err := n.config.Admit(*v)
	if err != nil {
		return nil, err
	}
	return func(conn net.Conn) {
		n.reigns.countVisits(+1)
		defer n.reigns.countVisits(-1)
		done := make(chan struct{})
		serve(access.PassedOn(&closingConn{conn, sync.OnceFunc(func() { close(done) })}, v.Origin))
		select {
		case <-done:
		case <-n.alive.Done():
		}
	}, nil
}

// CatchUp returns the node's own broker once it holds all that was acknowledged
// before the call.
func (n *Node) CatchUp(ctx context.Context) (*broker.Broker, error) {
	leader := n.reigns.current().leader
	if leader == "" {
		return nil, n.leaderless()
	}
	a := n.askMembers(ctx)[leader]
	if a.err != nil || !a.Serving {
		return nil, api.ErrUnavailable.Withf("node %q cannot reach a leader: use another node, or try again", n.config.ID)
	}
	for n.greeting().Applied < a.Applied {
		if err := errors.Join(ctx.Err(), n.running.Err()); err != nil {
			return nil, err
		}
		n.sleep(beat / 5)
	}
	return n.Broker(), nil
}
