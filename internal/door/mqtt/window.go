package mqtt

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

const (
	// maxWindow bounds the deliveries that a client has not yet acknowledged.
	maxWindow = 2048
	// The packet ids up to storedIDs follow from the delivery numbers of a stored session's
	// queue. Its shared subscriptions count through the others.
	storedIDs = 1 << 15
)

func idOf(t mqttsession.DeliverySeq) packet.ID { return packet.ID(t%storedIDs) + 1 }

// window is the state of the messages that a client is sent.
type window struct {
	size     int
	inflight map[packet.ID]inflight
	lastID   packet.ID
	// resending holds until all that the last connection left has been sent again.
	resending bool

	maxAliases int
	aliases    map[string]uint16 // by topic
}

// inflight is a delivery that the client has yet to acknowledge. It has a receipt
// if it comes from a share, or from a stored session.
type inflight struct {
	share       *mqttsession.Share
	deliverySeq mqttsession.DeliverySeq
	receipt     api.Receipt
	awaits      packet.Type
}

func (w *window) add(id packet.ID, f inflight) {
	if w.inflight == nil {
		w.inflight = map[packet.ID]inflight{}
	}
	w.inflight[id] = f
}

func (w *window) inUse(id packet.ID) bool {
	_, ok := w.inflight[id]
	return ok
}

// freeID returns the next one from first on that is not in use.
func (w *window) freeID(first packet.ID) packet.ID {
	for {
		if w.lastID < first || w.lastID == math.MaxUint16 {
			w.lastID = first - 1
		}
		w.lastID++
		if !w.inUse(w.lastID) {
			return w.lastID
		}
	}
}

// abandon gives back what a closed connection has of shared subscriptions. A
// message of QoS 2 that it may have got must not go to another member.
func (w *window) abandon() {
	unanswered := byShare{}
	for _, f := range w.inflight {
		if f.share != nil && f.awaits == packet.TypePuback {
			unanswered[f.share] = append(unanswered[f.share], f.receipt)
		} else if f.share != nil && f.awaits == packet.TypePubrec {
			f.share.GiveUp("its member's session ended while it was being sent at QoS 2", f.receipt)
		}
	}
	unanswered.settle(broker.Release)
}

// awaitRoom waits until the window has room, and a packet id is free unless it
// is 0. It needs the lock, and reports false if the feed is stopped first.
func (c *conn) awaitRoom(ctx context.Context, id packet.ID) bool {
	for w := &c.window; ctx.Err() == nil; {
		switch {
		case len(w.inflight) < w.size && (id == 0 || !w.inUse(id)):
			return true
		case c.out.buf != nil:
			c.flush()
		default:
			c.holder.Stall()
			c.changed.Wait()
			c.holder.Resume()
		}
	}
	return false
}

// send adds a message to the output, as soon as the window lets it, or gives up
// on one that the client cannot take. It needs the lock, and reports which.
func (c *conn) send(ctx context.Context, d *packet.Delivery, f inflight) sending {
	w := &c.window
	if d.QoS > 0 {
		if !c.awaitRoom(ctx, d.ID) {
			return stopped
		}
		if d.ID == 0 && c.mqttSession != nil {
			d.ID = w.freeID(storedIDs + 1)
		} else if d.ID == 0 {
			d.ID = w.freeID(1)
		}
	}
	if packet.HasWildcard(d.Topic) {
		c.giveUp(f, `its topic has "+" or "#", which MQTT cannot carry`)
		return givenUp
	}
	if !packet.Carries(d.Topic) {
		c.giveUp(f, "its topic has a control character or a non-character, or is not UTF-8, which MQTT cannot carry")
		return givenUp
	}
	if !c.encode(d) {
		c.giveUp(f, "it is larger than the client's maximum packet size")
		return givenUp
	}
	f.awaits = packet.TypePuback
	if d.QoS == 2 {
		f.awaits = packet.TypePubrec
	}
	if d.QoS > 0 {
		w.add(d.ID, f)
	}
	if c.out.size() >= flushBytes {
		c.flush()
	}
	return sent
}

// sending is what has come of a message that was to be sent.
type sending uint8

const (
	sent sending = iota
	givenUp
	stopped
)

// encode gives aliases to the first topics that the client is sent.
func (c *conn) encode(d *packet.Delivery) (fits bool) {
	w := &c.window
	if w.maxAliases > 0 {
		short := *d
		alias, known := w.aliases[d.Topic]
		if known {
			short.Topic, short.Alias = "", alias
		} else if len(w.aliases) < w.maxAliases {
			short.Alias = uint16(len(w.aliases) + 1)
		}
		if buf, fits := c.peer.AppendPublish(c.out.bytes(), &short); fits {
			c.out.add(buf)
			if !known && short.Alias != 0 {
				w.rememberAlias(d.Topic, short.Alias)
			}
			return true
		}
	}
	buf, fits := c.peer.AppendPublish(c.out.bytes(), d)
	c.out.add(buf)
	return fits
}

func (w *window) rememberAlias(topic string, alias uint16) {
	if w.aliases == nil {
		w.aliases = map[string]uint16{}
	}
	w.aliases[strings.Clone(topic)] = alias
}

// giveUp leaves a message that came from a queue there, as failed. Any other
// leaves a line in the log.
func (c *conn) giveUp(f inflight, why string) {
	switch {
	case f.share != nil:
		f.share.GiveUp(why, f.receipt)
	case c.mqttSession != nil:
		c.mqttSession.GiveUp(why, f.receipt)
	default:
		c.server.Clients.Note("left out a message", c.remote, c.clientID, errors.New(why))
	}
}
