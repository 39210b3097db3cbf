package access

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"time"
)

// What a connection is allowed until it has logged in.
const (
	LoginBytes = 16 << 10 // of one frame
	LoginTime  = 10 * time.Second
)

// Peer finishes the TLS handshake of a connection, if it has one, and returns
// the [PeerName].
func Peer(ctx context.Context, conn net.Conn) (name string, secure bool, err error) {
	if o, ok := OriginOf(conn); ok {
		return o.Certificate, o.Secure, nil
	}
	encrypted, ok := conn.(*tls.Conn)
	if !ok {
		return "", false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, LoginTime)
	defer cancel()
	if err := encrypted.HandshakeContext(ctx); err != nil {
		return "", true, err
	}
	return PeerName(new(encrypted.ConnectionState())), true, nil
}

// PeerName returns the name in a client's certificate, if it has one that was
// verified: the common name, or failing that the first DNS name. State may be nil.
func PeerName(state *tls.ConnectionState) string {
	if state == nil || len(state.VerifiedChains) == 0 {
		return ""
	}
	leaf := state.VerifiedChains[0][0]
	if leaf.Subject.CommonName == "" && len(leaf.DNSNames) > 0 {
		return leaf.DNSNames[0]
	}
	return leaf.Subject.CommonName
}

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
	// Node has passed it on. Its handshake tells that.
	Node string `json:"-"`
	// Advertise is where that node tells Kafka's clients to connect.
	Advertise string `json:"advertise,omitempty"`

	// Login is set if a door has logged the client in already, before it knew the shard. The client is
	// then in Namespace, and Handshake has what else that door has settled with it.
	Login     *Voucher        `json:"login,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Handshake json.RawMessage `json:"handshake,omitempty"`
}

// Voucher is what a login rests on. Only nodes may present one.
type Voucher struct {
	Owner        bool
	User, Client string
	// At most one of these three is set. Role is the one that a JWT has named.
	Password Hash
	Token    []byte
	Role     string
	// Expires is zero for never.
	Expires      time.Time
	Door, Remote string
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
