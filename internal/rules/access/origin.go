package access

import (
	"errors"
	"net"
	"net/netip"
)

// Origin is what a node of a cluster has seen of a client that it passes on.
type Origin struct {
	// Remote is the client's address, and Local the one that it has reached.
	Remote netip.AddrPort `json:"remote"`
	Local  netip.AddrPort `json:"local"`
	// Secure and Certificate are what [Peer] returned.
	Secure      bool   `json:"secure,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	// Owner marks the program that runs the node, which may do everything.
	Owner bool `json:"owner,omitempty"`
	// Node has passed it on. Its greeting tells that.
	Node string `json:"-"`
	// Advertise is where that node tells Kafka's clients to connect.
	Advertise string `json:"advertise,omitempty"`
}

// PassedOn returns a connection that looks to a door like the client's own.
func PassedOn(conn net.Conn, o Origin) net.Conn { return &passedOn{conn, o} }

// OriginOf reports whether a connection was passed on, and from where.
func OriginOf(conn net.Conn) (Origin, bool) {
	if c, ok := conn.(*passedOn); ok {
		return c.origin, true
	}
	return Origin{}, false
}

type passedOn struct {
	net.Conn
	origin Origin
}

func (c *passedOn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.origin.Remote) }

func (c *passedOn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.origin.Local) }

func (c *passedOn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
