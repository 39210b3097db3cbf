package amqp

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// contentStep is which frame of a message a channel expects.
type contentStep uint8

const (
	awaitsMethod contentStep = iota
	awaitsHeader
	awaitsBody
)

// incoming is the message that a channel is being sent. It keeps what the last one had, since the
// next mostly has the same routing and properties, and then costs no allocation.
type incoming struct {
	step          contentStep
	exchange, key string
	mandatory     bool
	// message lacks the value, and properties are what it was made from.
	message    api.Message
	properties string
	// judged is the round of publishes for which the exchange was last looked up.
	judged uint64

	size int
	// body gathers one that comes in several frames. The connection keeps charged for that, and for large properties.
	body    []byte
	charged int
}

func (ch *channel) beginPublish(r *reader) error {
	in := &ch.incoming
	var immediate bool
	_, exchange, key := r.Short(), r.ShortString(), r.ShortString()
	r.bits(&in.mandatory, &immediate)
	switch {
	case !r.Done():
		return errMalformed
	case immediate:
		return notImplemented.with("immediate=true")
	}
	if exchange != in.exchange || key != in.key || in.judged == 0 {
		if exchange != in.exchange {
			in.exchange, in.judged = strings.Clone(exchange), 0
		}
		in.key = strings.Clone(key)
		ch.address(&in.message, in.exchange, in.key)
	}
	in.step = awaitsHeader
	return ch.pace()
}

func (ch *channel) serveContent(f frame) error {
	switch step := ch.incoming.step; {
	case step == awaitsMethod:
		return unexpectedFrame.with("expected method frame, got non method frame instead")
	case step == awaitsHeader && f.kind != frameHeader:
		return unexpectedFrame.with("expected content header for class 60, got non content header frame instead")
	case step == awaitsHeader:
		return ch.takeHeader(f.payload)
	case f.kind != frameBody:
		return unexpectedFrame.with("expected content body, got non content body frame instead")
	}
	return ch.takeBody(f.payload)
}

func (ch *channel) takeHeader(payload []byte) error {
	in, r := &ch.incoming, amqpform.Reader{Rest: view(payload)}
	class, _, size := r.Short(), r.Short(), r.LongLong()
	switch limit := ch.server.broker.Limits().ValueBytes; {
	case r.Failed || r.Rest == "":
		return errMalformed
	case class != classBasic:
		return unexpectedFrame.with("expected content header for class 60, got one for class %d instead", class)
	case size > uint64(limit):
		return preconditionFailed.with("message size %d is larger than configured max size %d", size, limit)
	}
	if err := ch.judgeRoute(); err != nil {
		return err
	}
	if r.Rest != in.properties {
		if err := ch.takeProperties(payload[len(payload)-len(r.Rest):]); err != nil {
			return err
		}
	}
	if err := ch.guard.MayPublish(in.message); err != nil {
		return err
	}
	in.step, in.size = awaitsBody, int(size)
	if size == 0 {
		return ch.publishWhole([]byte{})
	}
	return nil
}

// judgeRoute refuses an exchange that cannot be published to. That holds for all that one read has brought.
func (ch *channel) judgeRoute() error {
	in := &ch.incoming
	if in.judged == ch.gathered.round+1 || in.exchange == "" {
		in.judged = ch.gathered.round + 1
		return nil
	}
	named := ch.exchangeNamed(in.exchange)
	x, err := ch.guard.Exchanges().Get(ch.server.broker.Provisional(ch.ctx), in.exchange)
	if err != nil {
		return named.missing(err)
	}
	if x.Internal {
		return accessRefused.with("cannot publish to internal %v", named)
	}
	in.judged = ch.gathered.round + 1
	return nil
}

func (ch *channel) takeProperties(encoded []byte) error {
	in := &ch.incoming
	in.properties = ""
	e := envelope.NewAMQP(encoded, false)
	kept, _ := envelope.AMQP(e)
	p, ok := amqpform.ParseProperties(kept)
	if !ok {
		return errMalformed
	}
	if p.Has&amqpform.UserID != 0 && p.UserID != ch.user {
		return preconditionFailed.with("user_id property set to '%s' but authenticated user was '%s'", p.UserID, ch.user)
	}
	ttl, err := expirationOf(&p)
	if err != nil {
		return err
	}
	if err := setting.CheckWideAMQPTTL("a message's expiration", ttl, ch.server.broker.Slice().Width); err != nil {
		return err
	}
	if p.ReplyTo == replyQueue {
		if ch.replies == nil {
			return preconditionFailed.with("fast reply consumer does not exist")
		}
		p.ReplyTo = ch.replies.name
		encoded, e = p.Append(nil), ""
	} else {
		in.properties = kept
	}
	copies := p.Headers.HasCopies()
	if copies {
		if err := checkCopies(p.Headers); err != nil {
			in.properties = ""
			return err
		}
	}
	if copies || e == "" {
		e = envelope.NewAMQP(encoded, copies)
	}
	m := &in.message
	m.Envelope = e
	describe(m, &p, ttl)
	if cost := propertiesCost(m); cost > channelCost/2 {
		return ch.keepIncoming(cost)
	}
	return nil
}

// describe sets all of a message that follows from its properties.
func describe(m *api.Message, p *amqpform.Properties, ttl time.Duration) {
	m.TTL, m.DeliverAfter, m.ReplyTo = ttl, p.Delay(), ""
	p.Describe(m)
	m.ReplyTo = replyAddressOf(m.ReplyTo)
}

// propertiesCost is about what a message's take in memory, as they came and as headers.
func propertiesCost(m *api.Message) int {
	const headerCost = 32
	return 2*len(m.Envelope) + headerCost*cap(m.Headers)
}

// keepIncoming charges for a part of the message, until dropIncoming.
func (ch *channel) keepIncoming(bytes int) error {
	if err := ch.keep(bytes); err != nil {
		return err
	}
	if ch.incoming.charged == 0 {
		ch.assembling.Add(1)
	}
	ch.incoming.charged += bytes
	return nil
}

// publishWhole takes a body that has come in one frame, or in none.
func (ch *channel) publishWhole(body []byte) error {
	err := ch.publish(body)
	ch.dropIncoming()
	return err
}

func checkCopies(headers amqpform.Table) error {
	for _, name := range [...]string{amqpform.CC, amqpform.BCC} {
		if v, given := headers.Get(name); given && v.Type != amqpform.TypeArray {
			return preconditionFailed.with("invalid message: {unacceptable_type_in_header,%q,%s}", name, v.TypeName())
		}
	}
	return nil
}

// expirationOf returns zero for none.
func expirationOf(p *amqpform.Properties) (time.Duration, error) {
	if p.Has&amqpform.Expiration == 0 {
		return 0, nil
	}
	text := p.Expiration
	digits := strings.TrimPrefix(strings.TrimPrefix(text, "-"), "+")
	rest := strings.TrimLeft(digits, "0123456789")
	n, _ := strconv.ParseInt(text[:len(text)-len(rest)], 10, 64) // too many digits give the nearest
	fault := outOfRange(n, 0, amqpform.MaxTTL)
	if rest == digits {
		fault = "no_integer"
	} else if rest != "" {
		fault = fmt.Sprintf("{leftover_string,%q}", rest)
	}
	if fault != "" {
		return 0, preconditionFailed.with("invalid expiration '%s': %s", text, fault)
	}
	return amqpform.TTL(n), nil
}

func (ch *channel) takeBody(piece []byte) error {
	in := &ch.incoming
	switch have := len(in.body) + len(piece); {
	case have > in.size:
		return frameError.with("the body has more than the %d bytes that its header gave", in.size)
	case len(piece) == in.size:
		return ch.publishWhole(piece)
	case have > cap(in.body):
		// Memory follows the bytes that have come, and not the size that the client claims.
		grown := min(4*have, in.size)
		if err := ch.keepIncoming(grown - cap(in.body)); err != nil {
			return err
		}
		in.body = append(make([]byte, 0, grown), in.body...)
	}
	in.body = append(in.body, piece...)
	if len(in.body) < in.size {
		return nil
	}
	err := ch.publish(in.body)
	ch.proposePublishes() // which copies the body
	ch.dropIncoming()
	return err
}

func (ch *channel) dropIncoming() {
	in := &ch.incoming
	if in.charged > 0 {
		ch.assembling.Add(-1)
		ch.letGo(in.charged)
		in.properties, in.message = "", api.Message{Topic: in.message.Topic, Queue: in.message.Queue}
	}
	in.step, in.body, in.charged = awaitsMethod, nil, 0
}

// publishes are messages of one channel that are published together.
type publishes struct {
	channel  *channel
	messages []api.Message
	// returns has those that are mandatory, in order.
	returns []mandatory
	bytes   int // of the returns
	// round counts the times that they have been proposed.
	round uint64
}

// mandatory is a message that goes back to its publisher unless a queue takes it.
type mandatory struct {
	place         int
	exchange, key string
	content
}

// maxGathered bounds the messages of one proposal.
const maxGathered = 4096

func (p *publishes) add(in *incoming, body []byte) {
	if in.mandatory {
		properties, _ := envelope.AMQP(in.message.Envelope)
		p.returns = append(p.returns, mandatory{len(p.messages), in.exchange, in.key, content{properties, slices.Clone(body)}})
		p.bytes += len(properties) + len(body) + messageCost
	}
	p.messages = append(p.messages, in.message)
	p.messages[len(p.messages)-1].Value = body
}

// publish takes the message that has just become whole.
func (ch *channel) publish(body []byte) error {
	ch.incoming.step = awaitsMethod
	if ch.tx != nil {
		return ch.tx.publish(ch, body)
	}
	if ch.gathered.channel != ch || len(ch.gathered.messages) == maxGathered {
		ch.proposePublishes()
	}
	if !ch.closed {
		ch.gathered.channel = ch
		ch.gathered.add(&ch.incoming, body)
	}
	return nil
}

// address is [broker.Address], for which a direct reply's routing key is its address.
func (ch *channel) address(m *api.Message, exchange, key string) {
	if topic, isReply := replyTopic(key); isReply && exchange == "" {
		m.Topic, m.Queue = topic, ""
		return
	}
	broker.Address(m, exchange, key)
}

// blockedRetry is how often a publish is tried again while the disk is full.
const blockedRetry = 250 * time.Millisecond

// whileBlocked proposes until the disk has room, if the client can be told why it is not being read.
func (c *conn) whileBlocked(propose func() *broker.Pending) *broker.Pending {
	p := propose()
	if !c.hearsBlocked || !errors.Is(p.Refusal(), api.ErrDiskFull) {
		return p
	}
	c.send(c.method(0, connectionBlocked).shortString("low on disk"))
	for errors.Is(p.Refusal(), api.ErrDiskFull) && c.ctx.Err() == nil {
		c.unlocked(func() {
			select {
			case <-time.After(blockedRetry):
				c.sendHeartbeat() // only a write can tell that the client has gone
			case <-c.ctx.Done():
			}
		})
		p = propose()
	}
	c.send(c.method(0, connectionUnblocked))
	return p
}
