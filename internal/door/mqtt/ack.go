package mqtt

import (
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/mqttsession"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

func (c *conn) acknowledge(f packet.Frame) error {
	ack, err := packet.ParseAck(c.peer.Version, f)
	if err != nil {
		return err
	}
	b := c.openBatch()
	b.acks = append(b.acks, ack)
	if len(b.acks) == maxBatch {
		return c.commit()
	}
	return nil
}

// advance acts on a batch's acknowledgements, as far as the first that breaks its
// flow, and proposes what they settle. It returns the session's proposal, if any.
func (c *conn) advance(b *batch) (_ *broker.Pending, err error) {
	if len(b.acks) == 0 {
		return nil, nil
	}
	shared := byShare{}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	for i := 0; i < len(b.acks) && err == nil; i++ {
		if ack := b.acks[i]; ack.Type == packet.TypePubrel {
			b.progress.Released = append(b.progress.Released, uint16(ack.ID))
			b.answers = append(b.answers, packet.Ack{Type: packet.TypePubcomp, ID: ack.ID})
		} else {
			err = c.advanceInflight(ack, b, shared)
		}
	}
	shared.settle(broker.Complete)
	if c.mqttSession == nil || b.progress.Empty() {
		return nil, err
	}
	return c.mqttSession.Advance(&b.progress), err
}

func (c *conn) advanceInflight(ack packet.Ack, b *batch, shared byShare) error {
	w, p := &c.window, &b.progress
	f, known := w.inflight[ack.ID]
	release := packet.Ack{Type: packet.TypePubrel, ID: ack.ID}
	switch {
	case !known:
		// One that has yet to be sent again will be answered again.
		if ack.Type == packet.TypePubrec && !ack.Reason.Failed() && !w.resending {
			release.Reason = packet.IDNotFound
			b.answers = append(b.answers, release)
		}
		return nil
	case ack.Type == packet.TypePubrec && f.awaits == packet.TypePubcomp:
		b.answers = append(b.answers, release)
		return nil
	case ack.Type != f.awaits:
		return packet.ProtocolError.Withf("packet %d awaits %v, and not %v", ack.ID, f.awaits, ack.Type)
	}
	delete(w.inflight, ack.ID)
	stored := c.mqttSession != nil && f.share == nil
	switch {
	case ack.Type == packet.TypePubcomp:
		if stored {
			p.Finished = append(p.Finished, f.deliverySeq)
		}
		return nil
	case ack.Reason.Failed():
		c.giveUp(f, fmt.Sprintf("the client refused it with reason code %#02x", uint8(ack.Reason)))
		return nil
	case f.share != nil:
		shared[f.share] = append(shared[f.share], f.receipt)
	case stored && ack.Type == packet.TypePuback:
		p.Completed = append(p.Completed, f.receipt)
	case stored:
		p.Received = append(p.Received, f.receipt)
	}
	if ack.Type == packet.TypePubrec {
		f.awaits = packet.TypePubcomp
		w.add(ack.ID, f)
		b.answers = append(b.answers, release)
	}
	return nil
}

// answerAcks sends PUBREL and PUBCOMP. Each lets the client use a packet id
// afresh, so it waits until no restart can bring back the old use.
func (c *conn) answerAcks(b *batch, progress *broker.Pending) error {
	if len(b.answers) == 0 {
		return nil
	}
	if progress != nil {
		if _, err := progress.Wait(c.ctx()); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, answer := range b.answers {
		if answer.Type == packet.TypePubcomp {
			if !c.hasReceived(answer.ID) {
				answer.Reason = packet.IDNotFound
			}
			delete(c.received, answer.ID)
		}
		c.out.add(c.peer.AppendAck(c.out.bytes(), answer, ""))
	}
	return nil
}

// byShare holds the receipts of deliveries from shared subscriptions.
type byShare map[*mqttsession.Share][]api.Receipt

// settle does not wait: if it is lost, the messages are delivered again.
func (all byShare) settle(verb broker.Verb) {
	for share, receipts := range all {
		share.Settle(verb, receipts)
	}
}
