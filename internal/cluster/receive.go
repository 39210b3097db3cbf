package cluster

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/fanlog/fanlog/api"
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
	mine := n.handshake()
	var serve func(net.Conn)
	if theirs.Purpose == toAsk {
		mine = n.report()
	} else if admitted, err := n.admit(mine, theirs); err != nil {
		mine.Refusal = refuse(err)
	} else {
		serve = admitted
		n.noteKafkaAddress(theirs, socket.RemoteAddr())
	}
	if mine.write(conn) == nil && serve != nil && socket.SetDeadline(time.Time{}) == nil {
		serve(conn)
	}
}

// admit returns what serves a caller's purpose until its connection is done with.
func (n *Node) admit(mine, theirs handshake) (func(net.Conn), error) {
	m := n.member.Load()
	if err := mine.incompatibility(theirs); err != nil {
		return nil, err
	} else if m == nil || theirs.Cluster == "" {
		return nil, api.ErrUnavailable.Withf("node %q has not joined the cluster of node %q yet", mine.Node, theirs.Node)
	}
	switch theirs.Purpose {
	case toForward:
		return n.admitForwarded(theirs.Node, theirs.Forwarded)
	case toFetch:
		return func(conn net.Conn) { n.serveFetch(m, conn) }, nil
	case toElect:
		if m.recovering() {
			return nil, errRecovering(mine.Node)
		}
	case toAppend, toHeartbeat, toCopy:
		m.readyAt.CompareAndSwap(0, uint64(theirs.Applied))
	default:
		return nil, fmt.Errorf("node %q does not know the purpose %.40q", mine.Node, theirs.Purpose)
	}
	return func(conn net.Conn) {
		if theirs.Purpose == toCopy {
			conn = stallingConn{conn, copyReadStall}
		}
		lend(n.alive, conn, m.transport.inbound.Hand)
	}, nil
}
