package mqtt

import (
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

const (
	// receiveMaximum bounds the messages that a client of version 5 may have unanswered.
	receiveMaximum = 4096
	// maxAliases bounds a connection's topic aliases, in each direction.
	maxAliases = 256
	// maxBatch bounds the packets of one commit.
	maxBatch = 4096
)

// inbound is the state of the messages that a client sends.
type inbound struct {
	batch *batch // nil while nothing waits for a commit
	// received are the packet ids of the QoS 2 messages that await their PUBREL.
	received map[packet.ID]struct{}
	topics   map[uint16]string // by alias
}

// batch is what has been read and not yet committed. Its messages share memory
// with the input.
type batch struct {
	messages []api.Message
	// For each message: the answer that it is owed, if any, and its id if that
	// must be remembered.
	owed     []packet.Ack
	exactIDs []uint16
	exact    bool // any of those is set
	assured  int  // messages of QoS 1

	acks     []packet.Ack // from the client
	progress mqttsession.Progress
	answers  []packet.Ack // to those, once the progress is on disk
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (c *conn) openBatch() *batch {
	if c.batch == nil {
		c.batch = batches.Get().(*batch)
	}
	return c.batch
}

func (b *batch) recycle() {
	clear(b.messages)
	p := &b.progress
	*b = batch{
		messages: b.messages[:0], owed: b.owed[:0], exactIDs: b.exactIDs[:0], acks: b.acks[:0], answers: b.answers[:0],
		progress: mqttsession.Progress{Completed: p.Completed[:0]},
	}
	batches.Put(b)
}

func (c *conn) publish(f packet.Frame) error {
	var p packet.Publish
	if err := packet.ParsePublish(c.peer.Version, f, &p); err != nil {
		return err
	}
	if err := c.checkRetain(&p.Message); err != nil {
		return err
	}
	if p.Alias != 0 {
		if err := c.resolveAlias(&p); err != nil {
			return err
		}
	}
	if p.QoS == 2 && c.hasReceived(p.ID) {
		// The batch may hold the first of the two, or its PUBREL.
		if err := c.commit(); err != nil {
			return err
		}
		if c.hasReceived(p.ID) {
			c.reply(func(dst []byte) []byte {
				return c.peer.AppendAck(dst, packet.Ack{Type: packet.TypePubrec, ID: p.ID}, "")
			})
			return nil
		}
	}
	if err := c.pace(); err != nil {
		return err
	}
	return c.addToBatch(&p)
}

// checkRetain refuses what the CONNACK does not warn of: libmosquitto would then clear the flag,
// and its user would never know. [MQTT-3.2.2-13]
func (c *conn) checkRetain(m *packet.Message) error {
	if m.Retain && c.client.IsWide() {
		return packet.RetainNotSupported.Withf("%v", broker.ErrRetainedWhenWide)
	}
	return nil
}

func (c *conn) addToBatch(p *packet.Publish) error {
	b := c.openBatch()
	if p.QoS > 0 && c.peer.Version == packet.V5 && len(c.received)+b.assured >= receiveMaximum {
		return packet.ReceiveMaximumExceeded.Withf("more than %d messages are unanswered: keep to the receive maximum", receiveMaximum)
	}
	owed, exactID := packet.Ack{ID: p.ID}, uint16(0)
	switch p.QoS {
	case 1:
		owed.Type = packet.TypePuback
		b.assured++
	case 2:
		owed.Type, exactID, b.exact = packet.TypePubrec, uint16(p.ID), true
		c.markReceived(p.ID)
	}
	b.messages, b.owed, b.exactIDs = append(b.messages, api.Message{}), append(b.owed, owed), append(b.exactIDs, exactID)
	c.convert(&p.Message, &b.messages[len(b.messages)-1])
	if len(b.messages) == maxBatch {
		return c.commit()
	}
	return nil
}

// convert fills in an empty message.
func (c *conn) convert(from *packet.Message, to *api.Message) {
	to.Topic, to.Value, to.Headers, to.Retain, to.From = from.Topic, from.Payload, from.Headers, from.Retain, c.clientID
	to.ReplyTo, to.CorrelationID = from.ResponseTopic, from.CorrelationData
	if to.ReplyTo != "" || to.CorrelationID != "" {
		c.fitFormat(from, to)
	}
	to.Envelope = envelope.New(from.QoS, from.Properties)
	to.TTL, _ = packet.Lifetime(from.Properties)
}

func (in *inbound) hasReceived(id packet.ID) bool {
	_, ok := in.received[id]
	return ok
}

func (in *inbound) markReceived(id packet.ID) {
	if in.received == nil {
		in.received = map[packet.ID]struct{}{}
	}
	in.received[id] = struct{}{}
}

func (c *conn) resolveAlias(p *packet.Publish) error {
	switch limit := c.server.broker.Limits().TopicBytes; {
	case p.Alias > maxAliases:
		return packet.AliasInvalid.Withf("topic alias %d is past the maximum of %d", p.Alias, maxAliases)
	case len(p.Topic) > limit:
		return packet.TopicInvalid.Withf("the topic has %d bytes, past the limit of %d: shorten it", len(p.Topic), limit)
	case p.Topic == "":
		p.Topic = c.topics[p.Alias]
		if p.Topic == "" {
			return packet.ProtocolError.Withf("topic alias %d has not been given a topic on this connection", p.Alias)
		}
	case c.topics == nil:
		c.topics = map[uint16]string{p.Alias: strings.Clone(p.Topic)}
	default:
		c.topics[p.Alias] = strings.Clone(p.Topic)
	}
	return nil
}

// commit proposes all of the batch, and answers it once that is decided.
func (c *conn) commit() error {
	b := c.batch
	if b == nil {
		return nil
	}
	c.batch = nil
	defer b.recycle()
	var outcomes *broker.Outcomes
	if b.exact && c.mqttSession != nil {
		outcomes = c.mqttSession.Publish(c.ctx(), b.messages, b.exactIDs)
	} else if len(b.messages) > 0 {
		outcomes = c.client.Publish(c.ctx(), b.messages)
	}
	progress, brokenFlow := c.advance(b)
	var refusal error
	if outcomes != nil {
		if _, err := outcomes.Decided.Wait(c.ctx()); err != nil {
			return err
		}
		refusal = c.answerMessages(b, outcomes)
	}
	if err := c.answerAcks(b, progress); err != nil {
		return err
	}
	if refusal != nil {
		return refusal
	}
	return brokenFlow
}

// answerMessages stops at a refusal that has no packet to go in, and so ends the
// connection. Nothing after it has been published.
func (c *conn) answerMessages(b *batch, outcomes *broker.Outcomes) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, ack := range b.owed {
		text := ""
		if _, err := outcomes.Of(i); err != nil {
			if ack.Type == packet.TypePubrec {
				delete(c.received, ack.ID)
			}
			reason, ok := refusalOf(err)
			if !ok || ack.Type == 0 || c.peer.Version != packet.V5 {
				return err
			}
			ack.Reason, text = reason, err.Error()
		}
		if ack.Type != 0 {
			c.out.add(c.peer.AppendAck(c.out.bytes(), ack, text))
		}
	}
	return nil
}
