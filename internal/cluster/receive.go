package cluster

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

// receive serves a connection from another node.
func (n *Node) receive(socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(n.alive, func() { socket.Close() })()
	_ = socket.SetDeadline(time.Now().Add(handshakeTime)) // it fails only if reading will
	conn := n.secureInbound(socket)
	theirs, err := readHandshake(conn)
	if err == nil {
		err = checkCaller(conn, theirs.Node)
	}
	if err != nil {
		n.logger.Debug("a caller is no node of this cluster", "address", socket.RemoteAddr(), "error", err)
		return
	}
	if socket, ok := socket.(interface{ Identified() }); ok {
		socket.Identified() // so that it is not closed to make room for another
	}

	mine, serve := n.welcome(theirs)
	if serve != nil {
		n.noteDoors(theirs, socket)
	}
	if mine.write(conn) == nil && serve != nil && socket.SetDeadline(time.Time{}) == nil {
		serve(conn)
	}
}

// welcome returns the answer to a handshake, and what then serves the connection, if anything does.
func (n *Node) welcome(theirs handshake) (handshake, func(net.Conn)) {
	g := n.group(theirs.Shard)
	if g == nil {
		mine := n.handshake(theirs.Shard)
		mine.Refusal = refuse(n.errNoReplica(theirs.Shard))
		return mine, nil
	}
	if theirs.Purpose == toAsk {
		return g.report(), nil
	}
	mine := g.handshake()
	serve, err := g.admit(mine, theirs)
	if err != nil {
		mine.Refusal = refuse(err)
	}
	return mine, serve
}

func (n *Node) errNoReplica(shard placement.ShardID) error {
	return api.ErrUnavailable.Withf("node %q has no replica of shard %d", n.config.ID, shard)
}

// admit returns what serves a caller's purpose until its connection is done with.
func (g *group) admit(mine, theirs handshake) (func(net.Conn), error) {
	m := g.member.Load()
	if err := mine.incompatibility(theirs); err != nil {
		return nil, err
	} else if m == nil || theirs.Cluster == "" {
		return nil, api.ErrUnavailable.Withf("node %q has not joined the cluster of node %q yet", mine.Node, theirs.Node)
	}
	switch theirs.Purpose {
	case toForward:
		return g.node.admitForwarded(theirs.Node, theirs.Forwarded)
	case toBackUp:
		return g.node.admitBackup(theirs.Forwarded)
	case toExchange:
		return g.node.serveExchanges, nil
	case toPulse:
		return func(conn net.Conn) { g.node.servePulse(theirs.Node, conn) }, nil
	case toFetch:
		return func(conn net.Conn) { g.serveFetch(m, conn) }, nil
	case toElect:
	case toAppend, toHeartbeat, toCopy:
		m.readyAt.CompareAndSwap(0, uint64(theirs.Applied))
	default:
		return nil, fmt.Errorf("node %q does not know the purpose %.40q", mine.Node, theirs.Purpose)
	}
	return func(conn net.Conn) {
		if theirs.Purpose == toCopy {
			conn = stallingConn{conn, copyReadStall}
		}
		lend(g.alive, conn, m.transport.inbound.Hand)
	}, nil
}
