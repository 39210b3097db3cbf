package kafka

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

// loginStep is how far a connection is with SASL.
type loginStep int

const (
	awaitsHandshake loginStep = iota
	awaitsToken
	awaitsBareToken // in a frame with no header, after a handshake of version 0
	loggedIn
)

func (c *conn) saslHandshake(req *kmsg.SASLHandshakeRequest, resp *kmsg.SASLHandshakeResponse) {
	resp.SupportedMechanisms = []string{"PLAIN"}
	switch {
	case c.login != awaitsHandshake:
		resp.ErrorCode = kerr.IllegalSaslState.Code
	case req.Mechanism != "PLAIN":
		resp.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		c.server.Clients.Refused(c.remote(), c.clientID, errUnsupported.Withf("the SASL mechanism %.64q is not supported: use PLAIN", req.Mechanism))
	case req.Version == 0:
		c.login = awaitsBareToken
	default:
		c.login = awaitsToken
	}
}

func (c *conn) saslAuthenticate(req *kmsg.SASLAuthenticateRequest, resp *kmsg.SASLAuthenticateResponse) {
	if c.login != awaitsToken {
		resp.ErrorCode, resp.ErrorMessage = kerr.IllegalSaslState.Code, new("a login comes once, after a SaslHandshake for PLAIN")
		return
	}
	c.last = c.authenticate(req.SASLAuthBytes)
	if c.last != nil {
		resp.ErrorCode, resp.ErrorMessage = kerr.SaslAuthenticationFailed.Code, messageOf(c.last)
	}
}

// authenticateBare answers with an empty frame. It has no way to say no but to close.
func (c *conn) authenticateBare(token []byte) error {
	err := c.authenticate(token)
	if err == nil {
		c.out.Send(make([]byte, 4))
	}
	return err
}

// authenticate takes the token of SASL PLAIN. A name may end in "/namespace", which
// no user's does, since Kafka has no other place for one.
//
//	[acting as]  0  name  0  password
func (c *conn) authenticate(token []byte) error {
	parts := strings.SplitN(string(token), "\x00", 3)
	if len(parts) < 3 || (parts[0] != "" && parts[0] != parts[1]) {
		return api.ErrUnauthenticated.Withf("the PLAIN token is malformed, or asks to act as another user: give a user name and a password")
	}
	user, namespace, _ := strings.Cut(parts[1], "/")
	who, err := c.server.broker.Login(c.ctx, auth.Credentials{User: user, Password: parts[2], Certificate: c.certificate, Remote: c.remote()})
	if err == nil {
		_, err = c.server.broker.Guard(who, namespace).Topics(c.ctx, api.Page{Limit: 1}) // judges the name, and the right to it
	}
	if err != nil {
		return err
	}
	c.session.Become(who)
	c.login, c.namespace = loggedIn, strings.Clone(namespace)
	c.setReadDeadline(time.Time{})
	c.register()
	return nil
}
