package kafka

import (
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// loginStep is how far a connection is with SASL.
type loginStep int

const (
	awaitsHandshake loginStep = iota
	awaitsToken
	awaitsBareToken // in a frame with no header, after a handshake of version 0
	loggedIn
)

// saslStep answers one of a client's tokens.
type saslStep func(token string) (answer string, err error)

func (c *conn) saslHandshake(req *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) {
	steps := map[string]saslStep{"PLAIN": c.plain, "OAUTHBEARER": c.bearer}
	for _, mechanism := range access.SCRAMs {
		steps[mechanism.Name] = func(token string) (string, error) { return c.beginSCRAM(mechanism, token) }
	}
	resp.SupportedMechanisms = slices.Sorted(maps.Keys(steps))
	switch {
	case c.login != awaitsHandshake:
		resp.ErrorCode = kerr.IllegalSaslState.Code
	case steps[req.Mechanism] == nil:
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		c.server.Clients.Refused(c.remote(), c.clientID,
			errUnsupported.Withf("the SASL mechanism %.64q is not supported: use one of %s", req.Mechanism, strings.Join(resp.SupportedMechanisms, ", ")))
	case req.Version == 0:
		c.login, c.sasl = awaitsBareToken, steps[req.Mechanism]
	default:
		c.login, c.sasl = awaitsToken, steps[req.Mechanism]
	}
}

func (c *conn) saslAuthenticate(req *kmsg.SASLAuthenticateRequest, resp *kmsg.SASLAuthenticateResponse) {
	if c.login != awaitsToken {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("a login comes once, after a SaslHandshake")
		return
	}
	if err := c.server.broker.CheckAccounts(c.ctx); err != nil {
		c.last, c.mute = err, true // clients retry after a hang-up, but not after a failed login
		return
	}
	answer, err := c.sasl(string(req.SASLAuthBytes))
	if err != nil {
		c.last, resp.ErrorCode, resp.ErrorMessage = err, kerr.SaslAuthenticationFailed.Code, messageOf(err)
		return
	}
	resp.SASLAuthBytes = []byte(answer)
}

// authenticateBare answers with a frame that has no header. It has no way to say no but to close.
func (c *conn) authenticateBare(token []byte) error {
	if err := c.server.broker.CheckAccounts(c.ctx); err != nil {
		return err
	}
	answer, err := c.sasl(string(token))
	if err == nil {
		c.out.Send(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...))
	}
	return err
}

// plain takes the only token of SASL PLAIN.
//
//	[acting as]  0  name  0  password
func (c *conn) plain(token string) (string, error) {
	parts := strings.SplitN(token, "\x00", 3)
	if len(parts) < 3 || (parts[0] != "" && parts[0] != parts[1]) {
		return "", api.ErrUnauthenticated.Withf("the PLAIN token is malformed, or asks to act as another user: give a user name and a password")
	}
	user, namespace := broker.SplitLogin(parts[1])
	who, err := c.server.broker.Login(c.ctx, auth.Credentials{User: user, Password: parts[2], Certificate: c.certificate, Door: doorName, Remote: c.remote()})
	if err != nil {
		return "", err
	}
	return "", c.become(who, namespace)
}

// bearer takes the only token of SASL OAUTHBEARER. Its extension "namespace" chooses one.
//
//	n,[a=name],  1  auth=Bearer TOKEN  1  (key=value  1)...  1
func (c *conn) bearer(message string) (string, error) {
	var token, namespace string
	for pair := range strings.SplitSeq(message, "\x01") {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "auth":
			_, token, _ = strings.Cut(value, " ")
		case "namespace":
			namespace = value
		}
	}
	if token == "" {
		return "", api.ErrUnauthenticated.Withf("the OAUTHBEARER message has no token: give one")
	}
	who, err := c.server.broker.Login(c.ctx, auth.Credentials{Token: token, Door: doorName, Remote: c.remote()})
	if err != nil {
		return "", err
	}
	return "", c.become(who, namespace)
}

// beginSCRAM takes the first of SCRAM's two tokens.
func (c *conn) beginSCRAM(mechanism access.SCRAM, token string) (string, error) {
	exchange, err := mechanism.Begin(token)
	if err != nil {
		return "", err
	}
	user, namespace := broker.SplitLogin(exchange.Name)
	login, challenge, err := c.server.broker.Auth().Challenge(exchange, user)
	c.sasl = func(proof string) (string, error) {
		who, signature, err := login.Finish(c.ctx, doorName, c.remote(), proof)
		if err != nil {
			return "", err
		}
		return signature, c.become(who, namespace)
	}
	return challenge, err
}

// become ends a login.
func (c *conn) become(who *auth.Identity, namespace string) error {
	if namespace == "" {
		namespace, _ = c.server.broker.Home(c.ctx, who, "") // a login that has ended is refused below
	}
	if err := c.server.broker.Guard(who, namespace).CheckEntry(); err != nil {
		return err
	}
	c.seat.Leave() // its next request takes another
	c.leaveWide()
	c.session.Become(who)
	c.login, c.sasl, c.namespace = loggedIn, nil, strings.Clone(namespace)
	c.setReadDeadline(time.Time{})
	c.register()
	return nil
}
