package client

import (
	"context"
	"crypto/tls"
	"net"
	"time"
)

// Option changes how [Dial] connects.
type Option func(*settings)

type settings struct {
	retryFor time.Duration
	tls      *tls.Config
	login    *login
	later    bool
	connect  func(ctx context.Context, network, address string) (net.Conn, error)
}

const (
	defaultRetryFor = 30 * time.Second
	// maxRetryFor is well within the two minutes for which the broker
	// remembers a producer's sequence numbers.
	maxRetryFor = 90 * time.Second
)

// RetryFor is how long a call may wait for a broker that cannot be reached, and
// how long a publish or a settle may go unanswered (30s, and at most 90s).
func RetryFor(d time.Duration) Option { return func(s *settings) { s.retryFor = d } }

// ConnectLater lets [Dial] succeed while the broker is away. The client connects
// in the background, and its calls wait for that as they do after a break.
func ConnectLater() Option { return func(s *settings) { s.later = true } }

// TLS encrypts the connections. An empty config trusts the system's authorities.
func TLS(config *tls.Config) Option { return func(s *settings) { s.tls = config } }

// Dialer makes the connections, in place of TCP: through a proxy, say, or in
// memory for a test. [TLS] runs on top of them. Unless they have a CloseWrite
// method, a pull that is cut short can only say that its outcome is unknown.
func Dialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) Option {
	return func(s *settings) { s.connect = dial }
}

// Login gives a user's name and password, in place of those in the address.
func Login(user, password string) Option {
	return func(s *settings) { s.login = &login{user, password} }
}

// Token logs in with a token, in place of the user and password in the address.
func Token(secret string) Option { return Login("", secret) }

type login struct{ user, password string }
