package cluster

import (
	"context"
	"net"
)

// peerProcess is the process that a peer runs. A host that loses power tells nobody, so
// a request to its last process would wait out its whole time, while the next one idles.
type peerProcess struct {
	id      string
	running context.Context
	end     context.CancelFunc
}

// bindToProcess closes a connection once this node ends, or another process answers for the same peer.
func (n *Node) bindToProcess(conn net.Conn, peer handshake) net.Conn {
	current := n.processes.change(peer.Node, func(p *peerProcess) {
		if p.end != nil && p.id != peer.ProcessID {
			p.end()
		}
		if p.end == nil || p.id != peer.ProcessID {
			p.id = peer.ProcessID
			p.running, p.end = context.WithCancel(n.alive)
		}
	})
	return closeWith(current.running, conn)
}
