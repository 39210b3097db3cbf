package resp

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

// home is the namespace of the commands that cannot name one.
func (c *conn) home() broker.Guard { return c.session.Namespace(c.homeName) }

// enter gives a client that logs in its namespace and its seat. A refusal leaves it as it was.
func (c *conn) enter(who *auth.Identity, named string) error {
	b := c.server.broker
	home, err := b.Home(c.ctx(), who, named)
	_, here := b.Locate(home)
	switch {
	case err != nil:
	case c.listener != nil && home != c.homeName:
		err = api.ErrInvalid.Withf("a connection that is subscribed cannot move to another namespace: unsubscribe first")
	case home != api.DefaultNamespace && here:
		err = c.seat.Take(b.Guard(who, home))
	case who.User() != "": // its commands will tell whether it uses the default one, or take a seat in another shard
		err = c.seat.LogIn(b, who)
	}
	if err == nil {
		c.homeName = home
	}
	return err
}

// takeSeat counts the connection in the namespace that a command uses.
func (c *conn) takeSeat(cmd *command, words [][]byte) error {
	switch {
	case cmd.seatless:
	case cmd.scope == atHome && !c.seat.Has(c.homeName):
		return c.seat.Take(c.home())
	case cmd.scope == named && !c.seat.Has(string(words[1])):
		return c.seat.Take(c.session.Namespace(string(words[1])))
	}
	return nil
}

// pace holds back a command that publishes, and with it the reading of the socket, while the client is too fast.
func (c *conn) pace(namespace string, messages int) error {
	wait := c.session.Namespace(namespace).Pace(messages)
	if wait == 0 {
		return nil
	}
	c.flush()
	if !backoff.Sleep(c.serving, wait) {
		return errCutShort
	}
	return nil
}
