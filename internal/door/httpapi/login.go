package httpapi

import (
	"net/http"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// login gives a call its identity and its view of the broker, before any of its
// body is read.
func (c *call) login() (err error) {
	c.who = c.door.broker.Auth().Anonymous()
	switch given := credentials(c.r); {
	case c.route.public && c.r.ContentLength != 0:
		err = api.ErrInvalid.Withf("%s takes no body: leave it out", c.route.path)
	case c.route.public:
	case c.route.local && given == auth.Credentials{Door: given.Door, Remote: given.Remote}:
		// A login would fail on a node that is between two brokers, which must still tell how it is.
		c.who = c.door.broker.Auth().AnonymousAt(given.Door, given.Remote)
		err = c.who.Err()
	case c.route.local: // as must one whose accounts may be out of date
		c.who, err = c.door.broker.Auth().Login(c.ctx, given)
	default:
		c.who, err = c.door.broker.Login(c.door.broker.Provisional(c.ctx), given)
	}
	if err == nil {
		c.broker = c.door.broker.Guard(c.who, c.namespace).Through("http").Whole()
	}
	return err
}

// logRefusal tells of a client that is not let in, and returns the cause.
func (c *call) logRefusal(cause error) error {
	c.door.clients.Refused(c.r.RemoteAddr, c.r.UserAgent(), cause)
	return cause
}

func credentials(r *http.Request) auth.Credentials {
	c := auth.Credentials{Door: "http", Remote: r.RemoteAddr, Certificate: access.PeerName(r.TLS)}
	header := r.Header.Get("Authorization")
	if user, password, ok := r.BasicAuth(); ok {
		c.User, c.Password = user, password
	} else if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") && token != "" {
		c.Token = strings.TrimSpace(token)
	} else {
		c.Token = header // which then fails, and does not pass for no login at all
	}
	return c
}

// challenge says how to log in.
func (c *call) challenge() {
	// For a page's own script, Basic would make the browser put up a dialog.
	if c.r.Header.Get("Sec-Fetch-Dest") != "empty" {
		c.w.Header().Add("WWW-Authenticate", `Basic realm="fanlog", charset="UTF-8"`)
	}
	c.w.Header().Add("WWW-Authenticate", `Bearer realm="fanlog"`)
}

// join lists a request that waits among the broker's connections.
func (c *call) join(end func(error)) (leave func()) {
	const most = 200
	client := c.r.UserAgent()
	client = strings.ToValidUTF8(client[:min(len(client), most)], "")
	return c.who.Join(api.Connection{Door: "http", Remote: c.r.RemoteAddr, Client: client, TLS: c.r.TLS != nil}, end)
}
