package cluster

import (
	"context"
	"net"
	"sync"
)

// instances knows which process each peer runs. A host that loses power tells nobody, so
// a request to its last process would wait out its whole time, while the next one idles.
type instances struct {
	mu   sync.Mutex
	byID map[string]instance
}

type instance struct {
	name    string
	running context.Context
	end     context.CancelFunc
}

// bind closes a connection once alive ends, or another process answers for the same peer.
func (is *instances) bind(alive context.Context, conn net.Conn, peer greeting) net.Conn {
	is.mu.Lock()
	defer is.mu.Unlock()
	current, known := is.byID[peer.Node]
	if !known || current.name != peer.Instance {
		if known {
			current.end()
		} else if is.byID == nil {
			is.byID = map[string]instance{}
		}
		current = instance{name: peer.Instance}
		current.running, current.end = context.WithCancel(alive)
		is.byID[peer.Node] = current
	}
	forget := context.AfterFunc(current.running, func() { conn.Close() })
	return &closingConn{conn, func() { forget() }}
}
