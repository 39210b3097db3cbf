package resp

import (
	"errors"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/protocol/wire"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// admission is how far a connection has got in. Until it is admitted it may
// send only small commands, only those that log in, and only for a short time.
type admission struct {
	refusal  error // why it is not admitted yet; nil once it is
	deadline *time.Timer
	secure   bool
	// certificate is the name in the client's, if it has shown one.
	certificate string
	deregister  func() // takes it off the broker's list; nil until it is on
}

var errNoLoginInTime = errors.New("no login came in time")

// admit lets the client in at once, if its certificate or the broker's settings will do.
func (c *conn) admit() (err error) {
	c.in = wire.NewReader(c, access.LoginBytes)
	c.deadline = time.AfterFunc(c.server.loginTime, func() {
		c.server.Clients.Refused(c.socket.RemoteAddr().String(), "", errNoLoginInTime)
		c.end(errNoLoginInTime)
	})
	c.certificate, c.secure, err = access.Peer(c.serving, c.socket)
	if err != nil {
		c.logRefusal(fmt.Errorf("the TLS handshake failed: %w", err))
		return err
	}
	if origin, _ := access.OriginOf(c.socket); origin.Login != nil {
		c.refusal = c.resume(origin)
	} else {
		c.refusal = c.authenticate(auth.Credentials{}, "")
	}
	return nil
}

// logIn answers a wrong password with the code that Redis clients know it by.
// The connection then stays who it was.
func (c *conn) logIn(name, password string) error {
	user, namespace := broker.SplitLogin(name)
	err := c.authenticate(auth.Credentials{User: user, Password: password}, namespace)
	if err != nil {
		c.logRefusal(err)
	}
	if errors.Is(err, api.ErrUnauthenticated) {
		return &api.Error{Code: wire.WrongPassword, Message: err.Error()}
	}
	return err
}

func (c *conn) logRefusal(cause error) {
	c.server.Clients.Refused(c.socket.RemoteAddr().String(), c.name, cause)
}

func (c *conn) authenticate(credentials auth.Credentials, namespace string) error {
	credentials.Certificate, credentials.Door, credentials.Remote = c.certificate, "resp", c.socket.RemoteAddr().String()
	who, err := c.server.broker.Login(c.serving, credentials)
	if origin, _ := access.OriginOf(c.socket); origin.Owner {
		who, err = c.server.broker.Auth().Owner(), nil
	}
	if err == nil {
		err = c.enter(who, namespace)
	}
	if err != nil {
		return err
	}
	c.become(who)
	return nil
}

func (c *conn) become(who *auth.Identity) {
	c.dropUpstreams()
	c.session.Become(who)
	c.refusal = nil
	c.deadline.Stop()
	c.in.SetMaxFrame(c.server.maxFrame())
	c.register()
}

// register puts the connection on the broker's list, as who it is now. An upstream is not, since its client is,
// nor is the program that runs a node, which alone would need no connection.
func (c *conn) register() {
	c.unregister()
	if origin, _ := access.OriginOf(c.socket); c.proxied || origin.Owner {
		return
	}
	about := api.Connection{Door: "resp", Remote: c.socket.RemoteAddr().String(), Client: c.name, TLS: c.secure}
	c.deregister = c.session.Identity().Join(about, c.end)
}

func (c *conn) unregister() {
	c.deadline.Stop()
	if c.deregister != nil {
		c.deregister()
	}
}

func (c *conn) rename(name string) {
	if name != c.name {
		c.name = name
		c.register()
	}
}
