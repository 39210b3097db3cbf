// Package kafka is the door for Kafka's clients. To them each node is a broker, and
// the topics are the created ones; docs/kafka.md lists the requests.
//
// # Guarantees
//
//   - Replies keep the order of the requests. A produce with acks=0 gets none.
//   - A request sees the effects of those before it on its connection. Pipelined
//     produces and commits do not wait for each other, and so share a commit.
//   - A batch is stored whole or not at all, and its refusal fails no neighbour.
//   - What a connection buffers is bounded, and so is what a batch may expand to.
//     A client that stops reading is no longer read from, and delays nobody else.
//   - A request that is not served gets an error code. Only where its reply has no
//     place for one, or its bytes make no sense, is the connection closed instead.
package kafka

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/handover"
)

// Options configures a [Server]. The zero value works.
type Options struct {
	// Advertise is where clients are told to connect. For what it leaves out, each
	// is told the address that it has reached.
	Advertise Address
	// In a cluster, Node is the name of this one, and Nodes lists those of the broker's shard that clients can use.
	Node  string
	Nodes func() []Node
	// RaftIP is [Node.RaftIP] for any node, also one that does not keep the shard. It must be set with Nodes or Shards.
	RaftIP func(node string) netip.Addr
	// In a cluster, Leading returns the broker of a shard if this node leads it, and Shards tells
	// who keeps some shards, and lists those nodes that clients can use. Both are for wide namespaces.
	Leading func(broker.ShardID) *broker.Broker
	Shards  func(context.Context, []broker.ShardID) ([]Shard, []Node)
	// NoAutoCreate keeps clients from creating a topic by using it.
	NoAutoCreate bool
	// Router finds the doors of other shards. Without one, their namespaces are refused.
	Router handover.Router
	// Logger hears of refusals, and of the topics that are created so. Nil is silent.
	Logger *slog.Logger
}

// Address is a host and a port, either of which may be left out.
type Address struct {
	Host string
	Port uint16
}

// ParseAddress reads "host:port", "host", ":port" or nothing.
func ParseAddress(text string) (a Address, ok bool) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host, _, err = net.SplitHostPort(text + ":")
		if err != nil {
			return Address{Host: text}, net.ParseIP(text) != nil && isReachable(text)
		}
		return Address{Host: host}, isReachable(host)
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return Address{host, uint16(number)}, err == nil && number != 0 && isReachable(host)
}

// String is what [ParseAddress] reads.
func (a Address) String() string {
	if a.Port == 0 {
		return a.Host
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(int(a.Port)))
}

// isReachable refuses what is often given by mistake: 0.0.0.0, a port alone, a URL or a list.
func isReachable(host string) bool {
	_, err := strconv.Atoi(host)
	return err != nil && !net.ParseIP(host).IsUnspecified() && !strings.ContainsAny(host, " ,/")
}

// Server serves one broker on any number of listeners. A shutdown stops reading,
// ends the requests that wait, and answers those under way.
type Server struct {
	*accept.Loop
	Options
	broker *broker.Broker
	codecs producerCodecs
}

// New returns a server for b, which it never closes.
func New(b *broker.Broker, options Options) *Server {
	s := &Server{broker: b, Options: options}
	s.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s.Loop = accept.New("Kafka", s.Logger, s.serveSocket)
	return s
}

func (s *Server) serveSocket(socket net.Conn) {
	defer socket.Close()
	defer context.AfterFunc(s.Alive, func() { socket.Close() })()
	if rest := newConn(s, socket).serve(); rest != nil {
		rest()
	}
}
