package access

import (
	"context"
	"crypto/tls"
	"net"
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
