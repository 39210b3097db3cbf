package amqp

import (
	"strings"
	"sync"
)

// channelCost and consumerCost are about what one takes in memory.
const channelCost, consumerCost = 4 << 10, 8 << 10

// channel is under its connection's lock.
type channel struct {
	*conn
	number uint16
	// closed reports that it has been shut. It stays with the connection until the client has answered.
	closed bool
	// lastQueue is the one that it declared last, which an empty name stands for.
	lastQueue string

	incoming incoming
	// confirms reports that the client has asked for them, and published counts its messages since.
	confirms  bool
	published uint64
	tx        *transaction // nil unless it has been selected

	consumers map[string]*consumer
	replies   *replyConsumer    // nil unless it consumes direct replies
	guests    map[uint64]*guest // of a link
	unacked   unacked
	credit
}

func (c *conn) openChannel(f frame) error {
	id, r := methodOf(f)
	r.ShortString() // is reserved
	switch {
	case f.kind != frameMethod:
		return unexpectedFrame.with("expected method frame, got non method frame instead")
	case id == channelClose.ok(): // of a close that has crossed the client's own
		return nil
	case id != channelOpen:
		return exceptionOf(channelError.with("expected 'channel.open'"), id)
	case !r.Done():
		return exceptionOf(errMalformed, id)
	case len(c.channels) >= c.channelMax:
		return exceptionOf(notAllowed.with("number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax), id)
	}
	if err := c.keepIdle(channelCost); err != nil {
		return exceptionOf(err, id)
	}
	c.addChannel(f.channel)
	c.send(c.method(f.channel, id.ok()).longString(""))
	return nil
}

func (c *conn) addChannel(number uint16) {
	c.channels[number] = &channel{conn: c, number: number, credit: credit{changed: sync.Cond{L: &c.mu}}}
}

// reply begins a method on the channel.
func (ch *channel) reply(id methodID) writer { return ch.method(ch.number, id) }

// serveFrame returns only what closes the connection.
func (ch *channel) serveFrame(f frame) error {
	var id methodID
	var err error
	switch {
	case f.kind == frameMethod && ch.incoming.step == awaitsMethod:
		r := reader{}
		r.Rest = view(f.payload)
		id = methodID(r.Long())
		err = ch.serveMethod(id, &r)
	case ch.closed:
	default:
		id, err = basicPublish, ch.serveContent(f)
	}
	if err == nil {
		return nil
	}
	e := exceptionOf(err, id)
	if e.hard {
		return e
	}
	ch.propose() // what came before still counts
	ch.fail(e)
	return nil
}

func (ch *channel) serveMethod(id methodID, r *reader) error {
	switch {
	case id == channelClose || (id == channelClose.ok() && ch.closed):
		return ch.close(id)
	case ch.closed, id == basicCancel.ok(), id == channelFlow.ok():
		return nil
	case ch.isLink:
		return ch.serveLinkMethod(id, r)
	case id == basicPublish:
		return ch.beginPublish(r)
	case id == basicAck || id == basicNack || id == basicReject:
		return ch.acknowledge(id, r)
	case id == channelOpen:
		return channelError.with("second 'channel.open' seen")
	}
	request := newRequest(id)
	if request == nil {
		return commandInvalid.with("unimplemented method")
	}
	fields := new(reader)
	fields.Rest = strings.Clone(r.Rest)
	request.read(fields)
	if !fields.Done() {
		return errMalformed
	}
	if err := ch.catchUp(); err != nil || ch.closed {
		return nil //nolint:nilerr // the next read says why the connection ends
	}
	return request.run(ch)
}

// close takes the client's close, or its answer to ours.
func (ch *channel) close(id methodID) error {
	if ch.catchUp() != nil {
		return nil //nolint:nilerr // the next read says why the connection ends
	}
	ch.shut()
	_ = ch.catchUp() // the same
	if id == channelClose {
		ch.send(ch.reply(id.ok()))
	}
	delete(ch.channels, ch.number)
	ch.letGo(channelCost)
	return nil
}

// fail closes the channel from our side.
func (ch *channel) fail(e *exception) {
	if ch.closed {
		return
	}
	ch.shut()
	ch.send(e.write(ch.reply(channelClose)))
}

// shut stops the consumers and gives back the deliveries. Nothing is sent on the channel after it, but for its close.
func (ch *channel) shut() {
	if ch.closed {
		return
	}
	ch.closed = true
	for _, k := range ch.consumers {
		k.stop()
	}
	for number := range ch.guests {
		ch.dismiss(number)
	}
	ch.stopReplies()
	ch.rollBack()
	ch.abandonAll()
	ch.dropIncoming()
}

// failLater is fail for a goroutine that does not have the lock. It closes the connection if the refusal calls for that.
func (ch *channel) failLater(e *exception) {
	ch.mu.Lock()
	defer ch.unlock()
	ch.failAside(e)
}

// failAside is failLater for one that has it, and is not the reader.
func (ch *channel) failAside(e *exception) {
	switch {
	case ch.closed:
	case e.hard:
		ch.end(e)
	default:
		ch.fail(e)
		ch.settleNow(&ch.settlements)
	}
}

type flowRequest struct{ active bool }

func (m *flowRequest) read(r *reader) { r.bits(&m.active) }

func (m *flowRequest) run(ch *channel) error {
	if !m.active {
		return notImplemented.with("active=false")
	}
	ch.send(ch.reply(channelFlow.ok()).bit(true))
	return nil
}

// ticketRequest is left from AMQP 0-8, and some clients still send it.
type ticketRequest struct{}

func (*ticketRequest) read(r *reader) { _, _ = r.ShortString(), r.Octet() }

func (*ticketRequest) run(ch *channel) error {
	ch.send(ch.reply(accessRequest.ok()).short(1))
	return nil
}
