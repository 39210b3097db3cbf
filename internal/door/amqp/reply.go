package amqp

import (
	"context"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/route"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Direct reply-to: a client consumes from replyQueue, which is no queue, and gives that as its requests'
// reply_to. The door puts the name of an inbox in its place, which any door can answer to.
const replyQueue = "amq.rabbitmq.reply-to"

// replyConsumer delivers what comes to a channel's inbox.
type replyConsumer struct {
	inbox broker.Inbox
	// name is the inbox's address as AMQP clients expect it.
	name, tag string
	stop      context.CancelFunc
}

const replyLevel = "$reply/"

// replyTopic returns the address that a routing key stands for, in either spelling, if it does.
func replyTopic(key string) (topic string, ok bool) {
	if secret, named := strings.CutPrefix(key, replyQueue+"."); named {
		key = replyLevel + secret
	}
	return key, route.IsReplyAddress(key)
}

// replyAddressOf returns a reply_to as other doors need it.
func replyAddressOf(replyTo string) string {
	if topic, ok := replyTopic(replyTo); ok {
		return topic
	}
	return replyTo
}

func (ch *channel) consumeReplies(m *consumeRequest) error {
	switch {
	case ch.replies != nil:
		return preconditionFailed.with("reply consumer already set")
	case !m.noAck:
		return preconditionFailed.with("reply consumer cannot acknowledge")
	}
	inbox, err := ch.guard.OpenInbox()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ch.ctx)
	k := &replyConsumer{inbox: inbox, name: replyQueue + "." + strings.TrimPrefix(inbox.Address, replyLevel), tag: m.tag, stop: stop}
	ch.replies = k
	ch.server.inboxes.Store(k.name, nil)
	if !m.noWait {
		ch.send(ch.reply(basicConsume.ok()).shortString(m.tag))
	}
	ch.tasks.Go(func() {
		for r, err := inbox.Next(ctx); err == nil; r, err = inbox.Next(ctx) {
			k.deliver(ctx, ch, &r)
		}
	})
	return nil
}

func (k *replyConsumer) deliver(ctx context.Context, ch *channel, r *api.Record) {
	ch.mu.Lock()
	defer ch.unlock()
	if ch.beginPiece(ctx.Done(), func() bool { return ch.replies == k }) {
		ch.sendDelivery(k.tag, &delivery{key: k.name, content: content{propertiesOf(r, 0, 0), r.Value}})
	}
}

func (ch *channel) stopReplies() {
	if k := ch.replies; k != nil {
		ch.replies = nil
		ch.server.inboxes.Delete(k.name)
		k.stop()
		k.inbox.Close()
	}
}

// hasInbox asks the slice that the address leads to.
func (c *conn) hasInbox(name string) (open bool, _ error) {
	address, isAddress := replyTopic(name)
	if _, here := c.server.inboxes.Load(name); here || !isAddress || !c.isWide() {
		return here, nil
	}
	l, err := c.links.reach(c.ctx, slice.OfKey([]byte(address), c.links.home.Width))
	if err != nil {
		return false, err
	}
	asked := l.ask(linkInbox, func(w writer) writer { return w.shortString(name) })
	if err := asked.wait(c.ctx); err != nil {
		return false, err
	}
	var r reader
	r.Rest = asked.result
	r.bits(&open)
	return open, nil
}

// declareReplyQueue lets a worker ask whether its requester is still there.
func (ch *channel) declareReplyQueue(name string, noWait bool) error {
	open, err := ch.hasInbox(name)
	if err != nil {
		return err
	}
	if !open && name != replyQueue {
		return notFound.with("no %v", ch.queueNamed(name))
	}
	if !noWait {
		ch.send(ch.reply(queueDeclare.ok()).shortString(name).count(0).count(1))
	}
	return nil
}
