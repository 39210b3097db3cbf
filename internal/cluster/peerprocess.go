package cluster

import (
	"context"
	"net"
	"sync"
)

// peerProcesses knows which process each peer runs. A host that loses power tells nobody, so
// a request to its last process would wait out its whole time, while the next one idles.
type peerProcesses struct {
	mu   sync.Mutex
	byID map[string]peerProcess
}

type peerProcess struct {
	id      string
	running context.Context
	end     context.CancelFunc
}

// bind closes a connection once alive ends, or another process answers for the same peer.
func (ps *peerProcesses) bind(alive context.Context, conn net.Conn, peer handshake) net.Conn {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	current, known := ps.byID[peer.Node]
	if !known || current.id != peer.ProcessID {
		if known {
			current.end()
		} else if ps.byID == nil {
			ps.byID = map[string]peerProcess{}
		}
		current = peerProcess{id: peer.ProcessID}
		current.running, current.end = context.WithCancel(alive)
		ps.byID[peer.Node] = current
	}
	forget := context.AfterFunc(current.running, func() { conn.Close() })
	return &closingConn{conn, func() { forget() }}
}
