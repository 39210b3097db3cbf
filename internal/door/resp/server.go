// Package resp is the door for Redis clients and for the Go client. It speaks
// RESP2 and RESP3; docs/resp.md and docs/redis.md list the commands.
//
// # Guarantees
//
//   - Every command gets exactly one reply, in the order of the commands. As in
//     Redis, those that subscribe and unsubscribe get one for each name.
//   - A command sees the effects of those before it on its connection. Pipelined
//     publishes and settles do not wait for each other, and so share a commit.
//   - What a connection buffers is bounded. A client that stops reading is no
//     longer read from, and delays nobody else.
//   - A command that waits ends when its client goes.
//   - A command for another shard is run by that shard's door, as the same user. If that
//     door goes, only its commands fail, unless the client had state there.
//   - Bytes that are not RESP, such as an HTTP request, get one error and a close.
package resp

import (
	"cmp"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Options configures a [Server]. The zero value works.
type Options struct {
	// Router finds the doors of other shards. Without one, their namespaces are refused.
	Router handover.Router
	// Logger hears of connections that are refused or cut off. Nil is silent.
	Logger *slog.Logger
}

// Server serves one broker on any number of listeners. A shutdown stops reading,
// ends the commands that wait, and answers all that was read. Consumers keep
// their leases through it.
type Server struct {
	*accept.Loop
	broker    *broker.Broker
	router    handover.Router // may be nil
	loginTime time.Duration
	started   time.Time
	heartbeat time.Duration // between a consumer's counts

	conns struct {
		sync.Mutex
		open, ever int64
	}
	pieces sharedPieces
	loops  eventLoops
}

// New returns a server for b, which it never closes.
func New(b *broker.Broker, options Options) *Server {
	s := &Server{broker: b, router: options.Router, started: time.Now(), heartbeat: heartbeatInterval, loginTime: access.LoginTime}
	s.Loop = accept.New("RESP", cmp.Or(options.Logger, slog.New(slog.DiscardHandler)), s.serveSocket)
	return s
}

func (s *Server) serveSocket(socket net.Conn) {
	s.conns.Lock()
	s.conns.open++
	s.conns.ever++
	id := s.conns.ever
	s.conns.Unlock()

	if next := newConn(s, socket, id).serve(); next != nil {
		next.serve(next.socket)
	}

	s.conns.Lock()
	defer s.conns.Unlock()
	s.conns.open--
}
