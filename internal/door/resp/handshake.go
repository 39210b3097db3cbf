package resp

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// What Redis clients send by themselves, answered as Redis answers it.
var handshakeCommands = []command{
	{usage: "HELLO [2|3 [AUTH user password] [SETNAME name]]", run: (*conn).hello, beforeLogin: true},
	{usage: "AUTH password-or-user [password]", run: (*conn).auth, beforeLogin: true},
	{usage: "PING [text]", run: (*conn).ping, queue: (*transaction).queuePing, pipelined: true},
	{usage: "ECHO text", run: (*conn).echo, queue: (*transaction).queueEcho, pipelined: true},
	{usage: "INFO [section...]", run: (*conn).info},
	{usage: "CLIENT ID|GETNAME|SETNAME|SETINFO [argument...]", run: (*conn).client},
	{usage: "COMMAND [COUNT|LIST|INFO|DOCS [name...]]", run: (*conn).directory},
	{usage: "FL.PACKING version", run: (*conn).setPacking},
	{usage: "SELECT 0", run: (*conn).selectDatabase},
	{usage: "QUIT", run: (*conn).quit, neverQueued: true, beforeLogin: true},
}

// redisVersion is the version whose handshake this is. Clients parse it to
// choose their commands.
const redisVersion = "7.2.0"

var errNoProtocol = &api.Error{Code: "noproto", Message: "unsupported protocol version: use 2 or 3"}

func (c *conn) hello(a *arguments) error {
	version, name := 2, c.name
	if c.resp3 {
		version = 3
	}
	if a.more() {
		version = a.int()
	}
	admit := func() error {
		if c.refusal != nil {
			c.logRefusal(c.refusal)
		}
		return c.refusal
	}
	for a.more() {
		switch string(a.keyword()) {
		case "AUTH":
			user, password := a.string(), a.string()
			admit = func() error { return c.logIn(user, password) }
		case "SETNAME":
			name = c.clientName(a)
		default:
			// Not quoted, since it may be a password in the wrong place.
			a.fail("an option is unknown")
		}
	}
	if err := a.finish(); err != nil {
		return err
	}
	if version != 2 && version != 3 {
		c.logRefusal(errNoProtocol)
		return errNoProtocol
	}
	if err := admit(); err != nil {
		return err
	}
	if c.resp3 != (version == 3) {
		c.dropUpstreams()
	}
	c.resp3 = version == 3
	c.rename(name)
	c.writeHello(int64(version))
	return nil
}

func (c *conn) writeHello(version int64) {
	w := c.reply()
	w.Map(10)
	for _, word := range []string{"server", "fanlog", "version", redisVersion, "mode", "standalone", "role", "master"} {
		w.String(word)
	}
	w.String("proto")
	w.Int(version)
	w.String("id")
	w.Int(c.id)
	w.String("modules")
	w.Array(0)
	w.String("max_request_bytes")
	w.Int(int64(c.server.maxFrame()))
	w.String("packing")
	w.Int(wire.Packing)
	w.String("sharded")
	if c.server.isSharded() {
		w.Int(1)
	} else {
		w.Int(0)
	}
}

func (c *conn) setPacking(a *arguments) error {
	version := a.string()
	if err := a.finish(); err != nil {
		return err
	}
	packing, err := strconv.Atoi(version)
	if err != nil || packing < 1 || packing > wire.Packing {
		return api.ErrInvalid.Withf("packing %.20q is unknown: choose a version from 1 to %d", version, wire.Packing)
	}
	if packing != c.packing {
		c.dropUpstreams()
	}
	c.packing = packing
	return c.ok(nil)
}

// auth takes a secret alone for a token, or for the password of the user "default".
func (c *conn) auth(a *arguments) error {
	user, password := "default", a.string()
	if a.more() {
		user, password = password, a.string()
	}
	if err := a.finish(); err != nil {
		return err
	}
	return c.ok(c.logIn(user, password))
}

// ping answers a subscriber behind the messages that came before.
func (c *conn) ping(a *arguments) error {
	words := a.strings()
	if len(words) > 1 {
		return fmt.Errorf("wrong number of arguments for 'ping' command: use %s", a.usage)
	}
	pong := func() {
		switch w := c.reply(); {
		case c.listener != nil && !c.resp3:
			w.Strings("pong", strings.Join(words, ""))
		case len(words) == 1:
			w.String(words[0])
		default:
			w.Status("PONG")
		}
	}
	if c.listener == nil {
		pong()
	} else {
		c.listener.inOrder(c, pong)
	}
	return nil
}

func (c *conn) echo(a *arguments) error {
	c.reply().Bulk(a.bytes())
	return nil
}

// info gives every section, whichever is asked for: there are few.
func (c *conn) info(*arguments) error {
	s := c.server
	s.conns.Lock()
	open, ever := s.conns.open, s.conns.ever
	s.conns.Unlock()
	c.reply().String(fmt.Sprintf(
		"# Server\r\nserver_name:fanlog\r\nredis_version:%s\r\nredis_mode:standalone\r\nuptime_in_seconds:%d\r\n\r\n"+
			"# Clients\r\nconnected_clients:%d\r\n\r\n"+
			"# Persistence\r\nloading:0\r\n\r\n"+
			"# Stats\r\ntotal_connections_received:%d\r\n\r\n"+
			"# Replication\r\nrole:master\r\n",
		redisVersion, time.Since(s.started)/time.Second, open, ever))
	return nil
}

func (c *conn) client(a *arguments) error {
	switch subcommand, given := string(a.keyword()), len(a.rest); {
	case subcommand == "ID" && given == 0:
		c.reply().Int(c.id)
	case subcommand == "GETNAME" && given == 0 && c.name == "":
		c.reply().Null()
	case subcommand == "GETNAME" && given == 0:
		c.reply().String(c.name)
	case subcommand == "SETNAME" && given == 1:
		name := c.clientName(a)
		if err := a.finish(); err != nil {
			return err
		}
		c.rename(name)
		return c.ok(nil)
	case subcommand == "SETINFO" && given == 2:
		return c.ok(nil)
	default:
		return fmt.Errorf("unknown subcommand or wrong number of arguments for '%.64s': use %s", subcommand, a.usage)
	}
	return nil
}

func (c *conn) clientName(a *arguments) string {
	name := a.string()
	if limit := c.server.broker.Limits().NameBytes; len(name) > limit {
		a.fail("the name is longer than %d bytes", limit)
	}
	return name
}

func (c *conn) selectDatabase(a *arguments) error {
	if a.string() != "0" {
		return fmt.Errorf("DB index is out of range: there is only 0, so choose a namespace by logging in as user/namespace")
	}
	return c.ok(nil)
}

func (c *conn) quit(*arguments) error {
	c.reply().Status("OK")
	return errQuit
}
