// Package amqp is the door for RabbitMQ's clients: AMQP 0-9-1 with RabbitMQ's extensions, reply
// codes and texts. A virtual host is a namespace; docs/amqp.md has the rest of the mapping.
//
// # Guarantees
//
//   - A confirm follows the sync of its message. A refused publish gets a nack, or else closes its channel.
//   - A method sees the effects of those before it on its connection. Publishes and acks do
//     not wait for each other, and so share a commit.
//   - A delivery is its channel's until it is settled or the channel closes, whatever the queue's lease.
//   - What a connection buffers is bounded, and charged to the broker's budget. A bad frame, or a client
//     that stops reading, harms no other connection.
package amqp

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/handover"
)

// Options configures a [Server]. The zero value works.
type Options struct {
	// Router finds the doors of other shards. Without one, their namespaces are refused.
	Router handover.Router
	// Logger hears of connections that are refused or cut off. Nil is silent.
	Logger *slog.Logger
}

// Server serves one broker on any number of listeners. A shutdown stops reading, sends the
// confirms that are under way, and closes each connection as RabbitMQ does.
type Server struct {
	*accept.Loop
	broker *broker.Broker
	router handover.Router
	// inboxes has the names of the channels' direct replies.
	inboxes sync.Map
	// turns count the clients that have been handed over, by their namespace's first shard.
	turns [64]atomic.Uint64
}

// New returns a server for b, which it never closes.
func New(b *broker.Broker, options Options) *Server {
	s := &Server{broker: b, router: options.Router}
	logger := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	for i := range s.turns {
		s.turns[i].Store(uint64(rand.Uint32())) // or every node would begin with the same slice
	}
	s.Loop = accept.New("AMQP", logger, s.serveSocket)
	return s
}

func (s *Server) turnOf(namespace string) uint64 {
	first, _ := s.broker.Locate(namespace)
	return s.turns[int(first)%len(s.turns)].Add(1)
}

func (s *Server) serveSocket(socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(s.Alive, func() { socket.Close() })()
	if rest := newConn(s, socket).serve(); rest != nil {
		rest()
	}
}
