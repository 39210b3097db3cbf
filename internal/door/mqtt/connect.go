package mqtt

import (
	"cmp"
	"crypto/rand"
	"errors"
	"math"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// maxConnectBytes has room for a CONNECT with every field at its longest.
const maxConnectBytes = 512 << 10

func seconds[T uint16 | uint32](n T) time.Duration { return time.Duration(n) * time.Second }

// connect reads the CONNECT and accepts it. Whatever the error, leave takes the
// connection off the broker's list.
func (c *conn) connect(from origin) (leave func(), err error) {
	leave = func() {}
	request, err := c.readConnect()
	if err != nil {
		return leave, err
	}
	c.watchdog.Stop()
	ack := c.negotiate(&request)
	if err := c.peer.CheckAnswer(c.peer.AppendConnack(nil, ack)); err != nil {
		return leave, err
	}
	id, err := c.login(&request, from)
	if err == nil {
		err = c.depart(id, from)
	}
	if err != nil {
		return leave, err
	}
	stop := mqttsession.StopAlways
	if c.peer.Version == packet.V5 {
		stop = mqttsession.StopAtQoS0
	}
	c.session = c.server.broker.NewSession(id).Through("mqtt")
	c.client = c.server.sessions.Client(c.session, c.namespace, stop)
	resumed, err := c.openSession(&request)
	if err != nil {
		return leave, err
	}
	c.accepted, ack.SessionPresent = true, resumed.Present
	ack.NoShares = c.client.IsWide()
	c.reply(func(dst []byte) []byte { return c.peer.AppendConnack(dst, ack) })
	unlist := id.Join(api.Connection{Door: "mqtt", Remote: from.remote, Client: c.clientID, TLS: from.secure}, c.revoke)
	moveOut := c.server.broker.Reside(c.namespace, c.revoke)
	leave = func() {
		unlist()
		moveOut()
	}
	if c.mqttSession != nil {
		err = c.resume(resumed)
	}
	return leave, err
}

// revoke ends a connection for an admin, or because its rights or its shard have changed.
func (c *conn) revoke(why error) {
	if errors.Is(why, api.ErrUnavailable) {
		why = packet.AdministrativeAction.Withf("%v", why)
	}
	c.end(why)
}

func (c *conn) readConnect() (request packet.Connect, err error) {
	limit := maxConnectBytes
	if _, arrived := handover.Arrived(c.socket); !arrived && c.server.broker.Auth().Anonymous().Err() != nil {
		limit = access.LoginBytes
	}
	f, err := c.nextFrame(limit)
	if err != nil {
		return request, err
	}
	if f.Type != packet.TypeConnect {
		return request, packet.ProtocolError.Withf("the first packet is %v, and not CONNECT", f.Type)
	}
	request, err = packet.ParseConnect(f)
	c.peer, c.clientID, c.bridge = request.Peer, request.ClientID, request.Bridge && request.Version != packet.V5
	switch {
	case err != nil:
	case request.Authenticates:
		err = packet.BadAuthenticationMethod.Withf("enhanced authentication is not supported: give a user name and password, a token or a client certificate")
	case request.ClientID == "" && request.Version == packet.V31:
		err = packet.ClientIDNotValid.Withf("MQTT 3.1 needs a client id: give one, or use 3.1.1")
	case request.ClientID == "" && !request.CleanStart && request.Version == packet.V311:
		err = packet.ClientIDNotValid.Withf("a persistent session needs a client id")
	}
	return request, err
}

// negotiate settles the connection's terms, and returns those that the client must be told.
func (c *conn) negotiate(request *packet.Connect) packet.Connack {
	ack := packet.Connack{ReceiveMaximum: receiveMaximum, AliasMaximum: maxAliases, MaxSize: c.server.maxPacket}
	if request.ClientID == "" {
		ack.AssignedID = "auto" + rand.Text()[:19]
		if from, arrived := handover.Arrived(c.socket); arrived { // its rights may go by the id that it has logged in with
			ack.AssignedID = from.Login.Client
		}
	}
	c.clientID = cmp.Or(request.ClientID, ack.AssignedID)

	c.keepAlive = seconds(request.KeepAlive)
	if limit := c.server.MaxKeepAlive; limit > 0 && request.Version == packet.V5 && (c.keepAlive == 0 || c.keepAlive > limit) {
		ack.KeepAlive = uint16(min(max(limit/time.Second, 1), math.MaxUint16))
		c.keepAlive = seconds(ack.KeepAlive)
	}
	c.keepAlive += c.keepAlive / 2

	c.expiry = seconds(request.SessionExpiry)
	if limit := c.server.broker.SessionDefaults().Expiry; limit > 0 && c.expiry > limit {
		ack.SessionExpiry = uint32(limit / time.Second)
	}
	c.window.size = min(int(request.ReceiveMaximum), maxWindow)
	c.window.maxAliases = min(int(request.AliasMaximum), maxAliases)
	return ack
}

func (c *conn) login(request *packet.Connect, from origin) (*auth.Identity, error) {
	if before, arrived := handover.Arrived(c.socket); arrived {
		id := c.server.broker.Auth().Redeem(before.Login)
		c.namespace = before.Namespace
		return id, id.Err()
	}
	user, namespace := broker.SplitLogin(request.User)
	id, err := c.server.broker.Login(c.ctx(), auth.Credentials{
		User: user, Password: request.Password, Certificate: from.certificate, Client: c.clientID, Door: "mqtt", Remote: from.remote,
	})
	switch {
	case errors.Is(err, api.ErrTooManyLogins):
		return nil, packet.ServerUnavailable.Withf("%v", err)
	case errors.Is(err, api.ErrUnauthenticated) && request.User+request.Password != "":
		return nil, packet.BadLogin.Withf("%v", err)
	case err != nil:
		return nil, err
	}
	c.namespace, err = c.server.broker.Home(c.ctx(), id, namespace)
	return id, err
}

// openSession takes over the client id, unless anything about the request is refused.
func (c *conn) openSession(request *packet.Connect) (resumed mqttsession.Resumption, err error) {
	options := mqttsession.Options{Clean: request.CleanStart, Expiry: c.expiry}
	err = c.client.CheckSession(c.ctx(), options)
	if isRefusal(err, mqttsession.ErrKeptWhenWide) {
		return resumed, err
	}
	if errors.Is(err, api.ErrInvalid) || errors.Is(err, api.ErrTooLarge) || errors.Is(err, api.ErrExists) {
		return resumed, packet.ClientIDNotValid.Withf("%v", err)
	}
	if err == nil && request.Will != nil {
		err = c.checkRetain(request.Will)
	}
	if err == nil && request.Will != nil {
		options.Will = &mqttsession.Will{Delay: seconds(request.WillDelay)}
		c.convert(request.Will, &options.Will.Message)
		err = c.client.CheckWill(c.ctx(), options.Will.Message)
	}
	if err == nil {
		err = c.server.claim(c)
	}
	if err == nil { // only now, since the connection that it replaces has left its seat
		err = c.seat.Take(c.session.Namespace(c.namespace))
	}
	if err != nil {
		return resumed, err
	}
	c.mqttSession, resumed, err = c.client.Connect(c.ctx(), options)
	if err == nil {
		c.will = options.Will
	}
	return resumed, err
}

// resume takes up a stored session where its last connection left it.
func (c *conn) resume(r mqttsession.Resumption) error {
	for _, id := range r.Received {
		c.markReceived(packet.ID(id))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.window.resending = true
	for _, deliverySeq := range r.Releasing {
		id := idOf(deliverySeq)
		c.window.add(id, inflight{deliverySeq: deliverySeq, awaits: packet.TypePubcomp})
		c.out.add(c.peer.AppendAck(c.out.bytes(), packet.Ack{Type: packet.TypePubrel, ID: id}, ""))
	}
	if err := c.restore(r.Subscriptions); err != nil {
		return err
	}
	c.startFeed(func() error { return c.feedFromSession(r) })
	return nil
}

func (c *conn) disconnect(f packet.Frame) error {
	d, err := packet.ParseDisconnect(c.peer.Version, f)
	if err != nil {
		return err
	}
	if d.SetsExpiry {
		if c.expiry == 0 && d.SessionExpiry > 0 {
			return packet.ProtocolError.Withf("a session that was to end with its connection cannot be given an expiry")
		}
		c.expiry = seconds(d.SessionExpiry)
	}
	if d.Reason == packet.Success {
		c.will = nil
	}
	return errDisconnected
}

// closeSession gives back what the connection holds, once its feeds have ended.
func (c *conn) closeSession() {
	if c.session == nil {
		return
	}
	c.window.abandon()
	var err error
	gone := true
	if c.mqttSession != nil {
		gone, err = c.mqttSession.Disconnect(c.expiry, c.will != nil)
	}
	for _, s := range c.subscriptions {
		err = errors.Join(err, s.close(false))
	}
	if c.will != nil && gone {
		err = errors.Join(err, c.client.PublishWill(c.server.Alive, c.will.Message))
	}
	c.session.Close(true)
	if err != nil {
		c.server.Clients.Note("cannot end an MQTT session, or publish its will", c.remote, c.clientID, err)
	}
}
