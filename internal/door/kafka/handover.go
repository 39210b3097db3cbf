package kafka

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// A client of another shard's namespace is handed over before its first request that needs one. That
// may be long after its login, if the namespace is created meanwhile.

// errHandedOver ends this door's part in a connection.
var errHandedOver = errors.New("the client is served by another shard")

// handedTerms are what the other door must know beside the origin. Each request has the client's id.
type handedTerms struct {
	LoggedIn bool
	Software string
	Upstream bool `json:",omitzero"`
}

// route waits for the start of the next request. It returns errHandedOver if another shard is to serve
// that, or else sets unreached if that shard cannot be had.
func (c *conn) route() error {
	start, err := c.in.Peek(4 + 2)
	if err != nil {
		return err
	}
	c.unreached = nil
	b, who := c.server.broker, c.session.Identity()
	to, here := b.Locate(c.namespace)
	if c.login == awaitsBareToken || precedesLogin(kmsg.Key(binary.BigEndian.Uint16(start[4:]))) || who.Err() != nil {
		return nil //nolint:nilerr // the request is refused for want of a login
	}
	if shards := b.Placement().ShardsOf(c.namespace); c.wide != nil || (len(shards) > 1 && !c.isUpstream) {
		return c.routeWide(shards)
	}
	if here {
		return nil
	}
	if whole, part := slice.Parse(c.namespace); part.IsWide() {
		return api.ErrInvalid.Withf("a Kafka client cannot use one slice of a namespace: log in to %.200q", whole)
	}
	if err := b.CheckAccounts(c.ctx); err != nil { // it may have come in without a login
		return err
	}
	o, err := c.origin(false)
	if err != nil {
		return err
	}
	c.departure, c.unreached = handover.Depart(c.server.Serving, c.server.Router, to, doorName, o)
	if c.unreached != nil {
		return nil //nolint:nilerr // the request is refused with it
	}
	return errHandedOver
}

// origin describes the client to another door.
func (c *conn) origin(upstream bool) (o access.Origin, err error) {
	o = handover.OriginOf(c.socket, c.certificate, c.secure)
	if o.Node == "" {
		o.Advertise = c.server.Advertise.String()
	}
	o.Login, o.Namespace = c.session.Identity().Vouch(), c.namespace
	o.Handshake, err = json.Marshal(handedTerms{c.login == loggedIn, c.software, upstream})
	return o, err
}

// refuseUnreached answers with a code on which clients retry. For the other requests a hang-up does that.
func (c *conn) refuseUnreached(h header, request kmsg.Request) error {
	var cs codes
	switch h.key {
	case kmsg.Produce, kmsg.Fetch, kmsg.ListOffsets:
		cs = codes{{c.unreached, kerr.NotLeaderForPartition}}
	case kmsg.FindCoordinator:
		cs = codes{{c.unreached, kerr.CoordinatorNotAvailable}}
	default:
		return c.unreached
	}
	c.server.Clients.Note("refused a request", c.remote(), c.clientID, c.unreached)
	return c.refuse(h, request, cs, c.unreached)
}

// passOn returns the rest of the connection's service, once this door has freed all that it had. Spared
// reports that the end of the context can no longer interrupt the socket.
func (c *conn) passOn(spared bool) func() {
	departure, socket := c.departure, c.socket
	if !spared {
		return departure.Abandon
	}
	buffered, _ := c.in.Peek(c.in.Buffered())
	unread := bytes.Clone(buffered)
	_ = socket.SetReadDeadline(time.Time{}) // fails only once closed
	return func() { departure.Go(socket, unread) }
}

// arrive takes up the login that another door has made.
func (c *conn) arrive(from access.Origin) error {
	var t handedTerms
	if err := json.Unmarshal(from.Handshake, &t); err != nil {
		return err
	}
	c.session.Become(c.server.broker.Auth().Redeem(from.Login))
	c.namespace, c.software, c.isUpstream = from.Namespace, t.Software, t.Upstream
	if t.LoggedIn {
		c.login = loggedIn
	}
	return nil
}
