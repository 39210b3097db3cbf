package mqtt

import (
	"context"
	"slices"
	"sync"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/storage/envelope"
)

// A session that ends with its connection is stored nowhere: its subscriptions
// share one buffer, and it reads retained messages as it sends them.

const (
	// bufferBytes bounds what waits for such a client. It is large enough for
	// the bursts that one window of acknowledgements at a time must work off.
	bufferBytes = 64 << 20
	// eagerOffers is how many offers may hold messages before their turn.
	eagerOffers = 16
)

var (
	errBehind = packet.QuotaExceeded.Withf("the client has fallen too far behind to be sent all messages: read faster, or use a persistent session")

	takes = sync.Pool{New: func() any { return new([1024]*api.Record) }}
)

func (c *conn) openBuffer(qos uint8) *live.Buffer {
	if c.buffer == nil {
		c.buffer, c.offered = live.NewBuffer(bufferBytes, nil), make(chan struct{}, 1)
		f := &liveFeed{conn: c, buffer: c.buffer, request: c.server.broker.Buffers().NewRequest(&c.holder)}
		c.startFeed(f.run)
	}
	if qos > 0 { // a client that counts on its messages is not left to believe that it has all
		c.buffer.FailAtDrop(errBehind)
		c.buffer.FailAtBreak(broker.ErrBreak)
	}
	return c.buffer
}

type liveFeed struct {
	*conn
	buffer  *live.Buffer
	request *budget.Request // for the message that it is sending
	// last is the record that was taken last. The buffer has one for each
	// subscription that matches, next to each other.
	last *api.Record
}

func (f *liveFeed) run() error {
	defer f.buffer.Close()
	for {
		select {
		case <-f.feeding.Done():
			return nil
		case <-f.offered:
		case <-f.buffer.Ready():
		}
		if err := f.sendRound(); err != nil {
			return err
		}
		if err := f.buffer.Err(); err != nil {
			return err
		}
	}
}

func (f *liveFeed) sendRound() error {
	room := takes.Get().(*[1024]*api.Record)
	defer takes.Put(room)
	records := room[:f.buffer.Take(room[:])]
	defer clear(records)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.sendOffers(); err != nil {
		return err
	}
	var d packet.Delivery
	for _, r := range records {
		if r == f.last {
			continue
		}
		f.last = r
		if f.describe(r, &d) {
			continue
		}
		if _, wanted := f.table.apply(r, 0, f.clientID, &d); wanted {
			f.forward(r, &d)
		}
	}
	if f.buffer.Len() == 0 {
		f.last = nil
	}
	f.flush()
	return nil
}

// forward sends a message, unless it expires while the window is full. [MQTT-3.3.2-5]
func (f *liveFeed) forward(r *api.Record, d *packet.Delivery) {
	if err := f.pay(f.request, r, true); err != nil {
		f.end(err)
		return
	}
	defer f.request.Reset()
	if (d.QoS == 0 || f.awaitRoom(f.feeding, 0)) && !f.age(r, d) {
		f.send(f.feeding, d, inflight{})
	}
}

// offer is the retained messages that a subscription has yet to be sent.
type offer struct {
	mqttsession.Subscription
	search  mqttsession.RetainedSearch
	found   []api.Record
	request *budget.Request // for those
}

// step takes the next step of the search. If the broker has no memory for what that finds,
// the step is left to be taken again, and it returns how much is needed.
func (o *offer) step(ctx context.Context, client *mqttsession.Client) (lack int, err error) {
	search := o.search
	found, err := client.Retained(ctx, &search)
	for i := range found {
		lack += int(unsafe.Sizeof(found[i])) + len(found[i].Topic) + len(found[i].Value)
	}
	lack -= o.request.Charged()
	if lack > 0 && !o.request.Try(lack) {
		return lack, err
	}
	o.search, o.found = search, found
	return 0, err
}

func (c *conn) dropOffers(drops func(*offer) bool) {
	c.offers = slices.DeleteFunc(c.offers, func(o *offer) bool {
		if drops(o) {
			o.request.Close()
		}
		return drops(o)
	})
}

// offerRetained takes the first step of each search at once, so that what is
// published after the SUBACK does not also arrive as a retained message.
func (c *conn) offerRetained(changes []mqttsession.SubscriptionChange) (err error) {
	for _, change := range changes {
		if change.Remove || change.SendRetained {
			c.dropOffers(func(o *offer) bool { return o.Filter == change.Filter })
		}
		if !change.SendRetained {
			continue
		}
		o := &offer{Subscription: change.Subscription, search: mqttsession.RetainedSearch{Filter: change.Filter}}
		o.request = c.server.broker.Buffers().NewRequest(&c.holder)
		if len(c.offers) < eagerOffers {
			_, err = o.step(c.server.Alive, c.client)
			if err != nil {
				return err
			}
		}
		if len(o.found) > 0 || !o.search.Done {
			c.offers = append(c.offers, o)
			select {
			case c.offered <- struct{}{}:
			default:
			}
		}
	}
	return nil
}

// sendOffers sends all retained messages. Whatever has replaced one of them since
// it was read is in the buffer, and follows.
func (f *liveFeed) sendOffers() (err error) {
	var d packet.Delivery
	for len(f.offers) > 0 && f.feeding.Err() == nil && err == nil {
		switch o := f.offers[0]; {
		case len(o.found) > 0:
			r := &o.found[0]
			o.found = o.found[1:]
			if !f.describe(r, &d) && (!o.NoLocal || r.From != f.clientID) {
				address(&d, min(o.QoS, envelope.QoS(r.Envelope)), true, o.ID)
				f.forward(r, &d)
			}
		case o.search.Done:
			o.request.Close()
			f.offers = slices.Delete(f.offers, 0, 1)
		default:
			f.mu.Unlock()
			var lack int
			lack, err = o.step(f.server.Alive, f.client)
			if lack > 0 && o.request.NeedToDeliver(f.feeding, lack) != nil {
				budget.Pause(f.feeding)
			}
			f.mu.Lock()
		}
	}
	return err
}
