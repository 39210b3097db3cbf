// Package mqtt is the door for MQTT 3.1, 3.1.1 and 5.0 clients; docs/mqtt.md lists
// the choices that the standards leave open.
//
// # Guarantees
//
//   - PUBACK, PUBREC, PUBCOMP and SUBACK mean on disk, wherever anything is
//     stored. A refusal is a reason code or a close, never a success.
//   - All that one read of the socket brings shares one commit, and a refusal
//     fails no neighbour. After one that closes the connection, nothing is published.
//   - What a connection buffers is bounded, and a client that stops reading
//     delays nobody else.
//   - A client id has one connection in each namespace. The next begins once that has let go.
//
// A connection has one goroutine that reads. Messages reach it through feeds, a
// goroutine each: one for its subscriptions, and one for each shared one.
package mqtt

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// Options configures a [Server]. The zero value works.
type Options struct {
	// MaxKeepAlive, unless zero, is told to the clients of version 5 that ask
	// for a longer keep-alive, or for none.
	MaxKeepAlive time.Duration
	// Router finds the doors of other shards. Without one, their namespaces are refused.
	Router handover.Router
	// Logger hears of connections that are refused or cut off. Nil is silent.
	Logger *slog.Logger
}

// Server serves one broker, on any number of listeners.
// A shutdown answers what has been read and closes the connections, which
// publishes their wills.
type Server struct {
	*accept.Loop
	Options
	broker   *broker.Broker
	sessions *mqttsession.Service
	// maxPacket has room for a message at all of the broker's limits.
	maxPacket int

	mu      sync.Mutex
	clients map[clientKey]*conn
}

// clientKey keeps each namespace's client ids apart.
type clientKey struct{ namespace, id string }

func (c *conn) key() clientKey { return clientKey{c.namespace, c.clientID} }

// New returns a server for b, which it never closes.
func New(b *broker.Broker, options Options) *Server {
	s := &Server{Options: options, broker: b, sessions: mqttsession.New(b), clients: map[clientKey]*conn{}}
	s.Logger = cmp.Or(s.Logger, slog.New(slog.DiscardHandler))
	limits := b.Limits()
	s.maxPacket = min(limits.ValueBytes+limits.HeaderBytes+limits.TopicBytes+64, packet.MaxSize)
	s.Loop = accept.New("MQTT", s.Logger, s.serveSocket)
	return s
}

func (s *Server) serveSocket(socket net.Conn) {
	defer socket.Close()
	certificate, secure, err := access.Peer(s.Serving, socket)
	if err != nil {
		s.Clients.Refused(socket.RemoteAddr().String(), "", fmt.Errorf("the TLS handshake failed: %w", err))
		return
	}
	s.serveClient(socket, origin{socket.RemoteAddr().String(), certificate, secure})
}

// origin is what the transport tells of a client.
type origin struct {
	remote, certificate string
	secure              bool
}

var errTakenOver = packet.TakenOver.Withf("another connection has come with the same client id: give each client its own")

var errIDInUse = api.ErrForbidden.Withf("another user is connected with this client id: use another, or have an admin close that connection")

// claim gives a connection its client id, once any that has it has let go. Only
// the same user can make it let go, unless it has not logged in.
func (s *Server) claim(c *conn) error {
	for {
		s.mu.Lock()
		holder := s.clients[c.key()]
		if holder == nil {
			s.clients[c.key()] = c
			s.mu.Unlock()
			return nil
		}
		s.mu.Unlock()
		if user := holder.session.Identity().User(); user != "" && user != c.session.Identity().User() && holder.ending.Load() == nil {
			return errIDInUse
		}
		holder.end(errTakenOver)
		<-holder.gone
	}
}

func (s *Server) release(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[c.key()] == c {
		delete(s.clients, c.key())
	}
	close(c.gone)
}

// TurnAway answers a client's CONNECT with "server unavailable", where there is no
// broker to serve it. It reads only as far as the protocol's version.
func TurnAway(client io.ReadWriter) {
	// The type, a length of up to 4 bytes, the protocol's name and its version: no
	// CONNECT is shorter.
	head := make([]byte, 1+4+6+1)
	if _, err := io.ReadFull(client, head); err != nil {
		return
	}
	connack := []byte{0x20, 2, 0, 0x03}
	if bytes.Contains(head, []byte("\x00\x04MQTT\x05")) {
		connack = []byte{0x20, 3, 0, 0x88, 0}
	}
	_, _ = client.Write(connack) // the connection is closed either way
}
