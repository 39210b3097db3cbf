package amqp

import (
	"cmp"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/access"
	"github.com/fanlog/fanlog/internal/storage/format"
)

const protocolHeader = "AMQP\x00\x00\x09\x01"

// What the server proposes, which are RabbitMQ's defaults. A client may choose less, and any heartbeat.
const (
	maxChannels      = 2047
	minFrameBytes    = 4096
	maxFrameBytes    = 128 << 10
	heartbeatSeconds = 60
)

// terms are what a handshake settles.
type terms struct {
	// user is the name that the client has logged in with, and name what it calls the connection.
	user, name  string
	vhost       string
	certificate string
	secure      bool

	// frameMax is zero until the client is to be told why it is refused.
	frameMax, channelMax int
	heartbeat            time.Duration
	// The client understands these of RabbitMQ's extensions.
	hearsCancel, hearsBlocked bool
	// isLink says that it is no client, but the [link] of one that another slice serves.
	isLink bool
}

// serverProperties claim the version of RabbitMQ whose behaviour the door has, since clients choose features by it.
var serverProperties = func() amqpform.Table {
	var capabilities amqpform.Table
	for _, name := range []string{
		"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
		"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
	} {
		capabilities = capabilities.With(name, amqpform.Bool(true))
	}
	return amqpform.NewTable(
		amqpform.Field{Name: "capabilities", Value: amqpform.Nested(capabilities)},
		amqpform.Field{Name: "cluster_name", Value: amqpform.Text("fanlog")},
		amqpform.Field{Name: "information", Value: amqpform.Text("fanlog, which speaks AMQP 0-9-1 as RabbitMQ does")},
		amqpform.Field{Name: "platform", Value: amqpform.Text("Go")},
		amqpform.Field{Name: "product", Value: amqpform.Text("fanlog")},
		amqpform.Field{Name: "version", Value: amqpform.Text("3.10.0")},
	)
}()

func (c *conn) handshake() (err error) {
	c.certificate, c.secure, err = access.Peer(c.ctx, c.socket)
	if err != nil {
		return api.ErrInvalid.Withf("the TLS handshake failed: %v", err)
	}
	if from, arrived := handover.Arrived(c.socket); arrived {
		return c.arrive(from)
	}
	c.in.deadline = time.Now().Add(access.LoginTime)
	if err := c.readProtocolHeader(); err != nil {
		return err
	}
	who, err := c.start()
	if err != nil {
		return err
	}
	if err := c.tune(); err != nil {
		return err
	}
	return c.open(who)
}

func (c *conn) readProtocolHeader() error {
	_ = c.socket.SetReadDeadline(c.in.deadline) // fails only once closed
	if c.ctx.Err() != nil {
		return c.ctx.Err()
	}
	header := make([]byte, len(protocolHeader))
	if _, err := io.ReadFull(c.socket, header); err != nil {
		return err
	}
	// The second is how clients of 0-9 spell it.
	if string(header) != protocolHeader && string(header) != "AMQP\x01\x01\x00\x09" {
		c.out.Send([]byte(protocolHeader))
		return api.ErrInvalid.Withf("the client began with %q, which is not AMQP 0-9-1: check its port and version, and whether both sides use TLS", header)
	}
	return nil
}

// expect reads the next method of the handshake.
func (c *conn) expect(wanted methodID) (*reader, error) {
	for {
		f, err := c.nextFrame()
		if err != nil {
			return nil, err
		}
		switch id, r := methodOf(f); {
		case f.kind == frameHeartbeat:
		case f.kind == frameMethod && f.channel == 0 && id == wanted:
			return r, nil
		case f.kind == frameMethod && id == connectionClose:
			return nil, errClosedByClient
		default:
			return nil, commandInvalid.with("unexpected frame during the handshake")
		}
	}
}

// start logs the client in.
func (c *conn) start() (*auth.Identity, error) {
	mechanisms := "PLAIN AMQPLAIN"
	if c.certificate != "" {
		mechanisms += " EXTERNAL"
	}
	c.send(c.method(0, connectionStart).raw("\x00\x09").longString(string(serverProperties)).longString(mechanisms).longString("en_US"))
	r, err := c.expect(connectionStart.ok())
	if err != nil {
		return nil, err
	}
	properties, mechanism, response, _ := r.Table(), r.ShortString(), r.LongString(), r.ShortString()
	if !r.Done() {
		return nil, errMalformed
	}
	name, _ := properties.Get("connection_name")
	c.name, _ = name.Plain()
	c.name = strings.Clone(c.name[:min(len(c.name), amqpform.MaxShort)])
	c.hearsCancel, c.hearsBlocked = isCapable(properties, "consumer_cancel_notify"), isCapable(properties, "connection.blocked")

	who, err := c.logIn(mechanism, response)
	if err == nil || isCapable(properties, "authentication_failure_close") {
		c.frameMax = minFrameBytes
	}
	if errors.Is(err, api.ErrUnauthenticated) || errors.Is(err, api.ErrTooManyLogins) {
		return nil, accessRefused.with("Login was refused using authentication mechanism %s. %v", mechanism, err)
	}
	return who, err
}

func isCapable(properties amqpform.Table, of string) bool {
	capabilities, _ := properties.Get("capabilities")
	flag, _ := amqpform.Table(capabilities.Data).Get(of)
	return capabilities.Type == amqpform.TypeTable && flag.IsTrue()
}

// guestLogin is the name and the password that RabbitMQ's clients have unless they are given others.
const guestLogin = "guest"

func (c *conn) logIn(mechanism, response string) (*auth.Identity, error) {
	credentials := auth.Credentials{Certificate: c.certificate, Door: "amqp", Remote: c.remote()}
	switch parts := strings.SplitN(response, "\x00", 3); {
	case mechanism == "PLAIN" && len(parts) == 3:
		credentials.User, credentials.Password = parts[1], parts[2]
	case mechanism == "AMQPLAIN":
		user, _ := amqpform.Table(response).Get("LOGIN")
		password, _ := amqpform.Table(response).Get("PASSWORD")
		credentials.User, credentials.Password = user.Data, password.Data
	case mechanism != "EXTERNAL" || c.certificate == "":
		return nil, api.ErrUnauthenticated.Withf("the mechanism is unknown, or its response malformed: use PLAIN")
	}
	c.user = strings.Clone(credentials.User)
	if authority := c.server.broker.Auth(); c.user == guestLogin && !authority.HasUsers() && !authority.TakesJWT(credentials.Password) {
		if credentials.Password != guestLogin && authority.Anonymous().IsOpen() {
			return nil, api.ErrUnauthenticated.Withf(`the password of guest is "guest", for as long as the broker has no users`)
		}
		credentials.User, credentials.Password = "", ""
	}
	who, err := c.server.broker.Login(c.ctx, credentials)
	if err == nil {
		c.user = cmp.Or(who.User(), c.user)
	}
	return who, err
}

func (c *conn) tune() error {
	c.send(c.method(0, connectionTune).short(maxChannels).long(maxFrameBytes).short(heartbeatSeconds))
	r, err := c.expect(connectionTune.ok())
	if err != nil {
		return err
	}
	channels, frameBytes, heartbeat := r.Short(), r.Long(), r.Short()
	switch {
	case !r.Done():
		err = errMalformed
	case frameBytes != 0 && frameBytes < minFrameBytes:
		err = notAllowed.with("negotiated frame_max = %d is lower than the minimum allowed value (%d)", frameBytes, minFrameBytes)
	case frameBytes > maxFrameBytes:
		err = notAllowed.with("negotiated frame_max = %d is higher than the maximum allowed value (%d)", frameBytes, maxFrameBytes)
	case channels > maxChannels:
		err = notAllowed.with("negotiated channel_max = %d is higher than the maximum allowed value (%d)", channels, maxChannels)
	}
	if err != nil {
		return exceptionOf(err, connectionTune.ok())
	}
	c.channelMax, c.frameMax, c.heartbeat = cmp.Or(int(channels), maxChannels), cmp.Or(int(frameBytes), maxFrameBytes), time.Duration(heartbeat)*time.Second
	return nil
}

func (c *conn) open(who *auth.Identity) error {
	r, err := c.expect(connectionOpen)
	if err != nil {
		return err
	}
	c.vhost, _, _ = r.ShortString(), r.ShortString(), r.Octet()
	if !r.Done() {
		return errMalformed
	}
	return c.enter(who)
}

// namespace is the one that the virtual host names, with or without a slash before it.
func (c *conn) namespace() string { return strings.TrimPrefix(c.vhost, "/") }

// enter answers connection.open, unless another shard is to.
func (c *conn) enter(who *auth.Identity) (err error) {
	b := c.server.broker
	c.guard = b.Guard(who, c.namespace())
	_, here := b.Locate(c.namespace())
	if here {
		_, err = c.guard.Exchanges().Get(c.ctx, api.TopicExchange) // judges the name, and the right to it
	} else {
		err = c.guard.CheckEntry()
	}
	switch {
	case err == nil && !here:
		return c.deal(who)
	case errors.Is(err, api.ErrForbidden):
		err = notAllowed.with("access to vhost '%s' refused for user '%s'", c.vhost, c.user)
	case errors.Is(err, api.ErrInvalid), errors.Is(err, api.ErrTooLarge):
		err = notAllowed.with("vhost %s not found: %v", c.vhost, err)
	case err == nil && b.Shard().Format() < format.V2:
		err = notAllowed.with("AMQP needs %v, which some nodes of the cluster cannot run yet: finish the upgrade", format.V2)
	}
	if err != nil {
		return exceptionOf(err, connectionOpen)
	}
	if c.isLink {
		c.addChannel(linkChannel)
	} else if err := c.seat.Take(c.guard); err != nil {
		return exceptionOf(notAllowed.with("quota_exceeded: %v", err), connectionOpen)
	}
	if c.guard.IsWide() {
		c.links = newLinks(c)
	}
	c.session, c.id, c.in.deadline = b.NewSession(who).Through("amqp"), rand.Uint64()|1, time.Time{}
	c.send(c.method(0, connectionOpen.ok()).shortString(""))
	return nil
}

// updateSecret checks a new password or token of the same user. The login still rests on the first,
// but lasts as long as a newer JWT.
func (c *conn) updateSecret(r *reader) error {
	secret, _ := r.LongString(), r.ShortString()
	if !r.Done() {
		return errMalformed
	}
	who, err := c.server.broker.Login(c.ctx, auth.Credentials{User: c.session.Identity().User(), Password: secret, Door: "amqp", Remote: c.remote()})
	if err != nil || !c.session.Identity().Renew(who) {
		return exceptionOf(notAllowed.with("New secret was refused"), connectionUpdateSecret)
	}
	if c.isWide() {
		c.links.renew()
	}
	c.send(c.method(0, connectionUpdateSecret.ok()))
	return nil
}
