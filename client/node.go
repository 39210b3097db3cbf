package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/socket"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// node is one of the broker's addresses.
type node struct {
	dialer   *dialer
	hostPort string
	place    int    // among the dialer's, or -1 if another node has named it
	key      string // which such a one must prove that it has

	mu           sync.Mutex
	watched      map[*conn]bool
	stopWatchdog context.CancelFunc // set while any are watched
	shunnedUntil time.Time
}

// dial makes one attempt.
func (n *node) dial(ctx context.Context) (*conn, error) {
	if err := n.dialer.loginRefusal.current(); err != nil {
		return nil, err
	}
	if n.key != "" {
		return n.dialProven(ctx, n.key, connectTime)
	}
	began := time.Now()
	c, err := n.open(ctx)
	if err != nil {
		// As text: a timeout here must not pass for the end of the caller's context.
		return nil, errors.New(err.Error())
	}
	if err := n.dialer.handshake(ctx, c); err != nil {
		c.close()
		n.dialer.loginRefusal.note(err)
		return nil, err
	}
	c.setUp = time.Since(began)
	return c, nil
}

func (n *node) open(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	connect := n.dialer.connect
	if connect == nil {
		connect = socket.Dial
	}
	transport, err := connect(ctx, "tcp", n.hostPort)
	if err != nil {
		return nil, err
	}
	secured := transport
	if n.dialer.tls != nil {
		config := n.dialer.tls.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(n.hostPort) // which parseAddress has checked
		}
		secured = tls.Client(transport, config) // its handshake comes with the first write
	}
	return &conn{node: n, transport: transport, socket: secured, in: wire.NewReader(secured, maxReply)}, nil
}

// handshake quotes nothing that the other side says: whatever listens there may
// repeat the password in its complaint.
func (d *dialer) handshake(ctx context.Context, c *conn) error {
	password, err := d.secret(ctx)
	if err != nil {
		return err
	}
	hello := command("HELLO", "3")
	if d.user != "" || password != "" {
		hello.add("AUTH", cmp.Or(d.user, "default"), password)
	}
	reply, err := c.exchangeWithin(ctx, hello.encode())
	if err != nil && !errors.Is(err, wire.ErrProtocol) {
		return err
	}
	if err := d.refusedLogin(reply.Err(), password); err != nil {
		return err
	}
	if errors.Is(reply.Err(), api.ErrUnavailable) {
		return errors.New("it turns connections away for now, as a node does that knows no leader: its /readyz tells why")
	}
	limit := reply.Field("max_request_bytes").Int
	if limit <= 0 {
		return errors.New("what listens there does not answer as fanlog's RESP port does: check the port (9001 by default) and the TLS setting")
	}
	d.maxRequest.Store(limit)
	sharded := reply.Field("sharded")
	c.packs, c.knowsShards, c.sharded = reply.Field("packing").Int >= wire.Packing, sharded.Kind != 0, sharded.Int > 0
	if c.sharded {
		d.noteShards()
	}
	return nil
}

func (d *dialer) secret(ctx context.Context) (string, error) {
	if d.tokenSource == nil {
		return d.password, nil
	}
	token, err := d.tokenSource(ctx)
	if err != nil {
		return "", fmt.Errorf("the token source has failed: %w", err)
	}
	return token, nil
}

// tokenFault matches the words in which a broker tells what is wrong with a token. They leave no room for the token.
var tokenFault = regexp.MustCompile(`the token('s claim "[^"]{1,60}"|'s claim of roles|'s signature| has expired| is malformed| cannot be checked)`)

// refusedLogin words the broker's refusal of a handshake anew, or returns nil.
func (d *dialer) refusedLogin(refusal error, password string) error {
	fault := tokenFault.FindString(fmt.Sprint(refusal))
	switch {
	case fault != "" && !strings.Contains(fault, password) && errors.Is(refusal, api.ErrUnavailable):
		return fmt.Errorf("%s for now, since it cannot reach the issuer", fault)
	case fault != "" && !strings.Contains(fault, password):
		return api.ErrUnauthenticated.Withf("%s refused the login (%s): get a new token, or see the cause in its audit trail", d, fault)
	case errors.Is(refusal, api.ErrTooManyLogins):
		return api.ErrTooManyLogins.Withf("%s is turning logins away for now, as too many have failed: try again in a few seconds", d)
	case !errors.Is(refusal, api.ErrUnauthenticated):
		return nil
	case d.user == "" && password == "":
		return api.ErrUnauthenticated.Withf("%s needs a login: give a user and password, a token, or the client certificate of a user", d)
	}
	return api.ErrUnauthenticated.Withf("%s refused the login: check the user name and the password or token", d)
}

// loginRetryDelay is how long a refused login is not tried again. Trying at every call
// would have the broker lock out the user's other clients too.
const loginRetryDelay = 10 * time.Second

// loginRefusal remembers that the broker has refused the login.
type loginRefusal struct {
	mu    sync.Mutex
	err   error
	until time.Time
}

func (r *loginRefusal) note(err error) {
	if errors.Is(err, api.ErrUnauthenticated) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.err, r.until = err, time.Now().Add(loginRetryDelay)
	}
}

func (r *loginRefusal) current() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.until) {
		return r.err
	}
	return nil
}
