package resp

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/delivery/live"
	"github.com/fanlog/fanlog/internal/door/outbox"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// listenBytes is how far a subscriber may fall behind before it is cut off.
const listenBytes = 32 << 20

// Redis's protocol cannot tell of a gap, so a subscriber learns of one as it
// does from Redis: its connection ends.
var errFellBehind = errors.New("the subscriber has fallen too far behind")

// listener is the subscribed side of a connection, for as long as it has a
// channel or a pattern. A goroutine of its own pushes what arrives.
type listener struct {
	server    *Server
	session   *broker.Session
	out       *outbox.Outbox
	resp3     bool
	namespace string

	buffer      *live.Buffer
	watcher     *broker.QueueWatcher
	firstCounts *time.Timer // for the channels in uncounted
	stop        context.CancelFunc
	pushing     sync.WaitGroup

	// mu is held from taking a message to posting it. The maps are written under
	// it by the connection's goroutine, which may therefore read them without.
	mu        sync.Mutex
	cancels   [subscriptionKinds]map[string]func()
	uncounted map[string]struct{}
	request   *budget.Request // pays for large messages while they are encoded
}

func startListener(c *conn) *listener {
	l := &listener{
		server: c.server, session: c.session, out: c.out, resp3: c.resp3, namespace: c.homeName,
		buffer:      live.NewBuffer(listenBytes, nil),
		watcher:     c.session.NewQueueWatcher(c.homeName),
		firstCounts: time.NewTimer(firstCountDelay),
		cancels:     [subscriptionKinds]map[string]func(){{}, {}},
		request:     c.server.broker.Buffers().NewRequest(c.out.Holder()),
		uncounted:   map[string]struct{}{},
	}
	l.buffer.FailAtBreak(broker.ErrBreak)
	ctx, stop := context.WithCancel(c.server.Alive)
	l.stop = stop
	l.pushing.Go(func() {
		if err := l.push(ctx); ctx.Err() == nil {
			l.server.Clients.Closed(c.socket.RemoteAddr().String(), "", err)
			c.socket.Close()
		}
	})
	return l
}

func (c *conn) stopListening() {
	l := c.listener
	if l == nil {
		return
	}
	c.listener = nil
	l.stop()
	l.pushing.Wait()
	for by := range subscriptionKinds {
		for name := range l.cancels[by] {
			l.remove(by, name)
		}
	}
	l.watcher.Close()
	l.buffer.Close()
}

// count is how many channels and patterns there are. No listener has none.
func (l *listener) count() int {
	if l == nil {
		return 0
	}
	return len(l.cancels[byChannel]) + len(l.cancels[byPattern])
}

func (l *listener) add(by subscriptionKind, name string, channel broker.Channel) {
	if l.cancels[by][name] != nil {
		return
	}
	l.cancels[by][name] = channel.Listen(l.buffer)
	if by == byChannel {
		l.watcher.Watch(name)
		l.uncounted[name] = struct{}{}
		l.firstCounts.Reset(firstCountDelay)
	}
}

func (l *listener) remove(by subscriptionKind, name string) {
	cancel := l.cancels[by][name]
	if cancel == nil {
		return
	}
	cancel()
	delete(l.cancels[by], name)
	if by == byChannel {
		l.watcher.Forget(name)
		delete(l.uncounted, name)
	}
}

// inOrder runs a command whose replies must follow the messages that have
// arrived, and precede those that arrive from here on.
func (l *listener) inOrder(c *conn, run func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catchUp(c)
	run()
	c.flush()
}

// catchUp moves the messages that have arrived to the connection's replies. It
// stops after a bufferful, which includes them all, however fast more come.
func (l *listener) catchUp(c *conn) {
	for total, more := 0, true; more && total < listenBytes; {
		var bytes int
		bytes, more = l.writeMessages(c.reply())
		if more {
			c.flush()
		}
		total += bytes
	}
}

// writeMessages writes a batch's worth. It returns how many bytes of topics and
// values that was, and whether more may be waiting.
func (l *listener) writeMessages(w *wire.Writer) (bytes int, more bool) {
	var room [64]live.Tagged
	defer l.request.Reset()
	for len(w.Buf) < postBytes {
		n := l.buffer.TakeTagged(room[:])
		for _, m := range room[:n] {
			if len(m.Record.Value) > budget.Small && l.request.NeedToDeliver(l.server.Alive, costOfSending(m.Record)) != nil {
				l.buffer.AddDropped(1)
				l.buffer.Close()
				return bytes, false
			}
			if m.Tag == "" {
				w.Push(3)
				w.String("message")
			} else {
				w.Push(4)
				w.String("pmessage")
				w.String(m.Tag)
			}
			w.String(m.Record.Topic)
			w.Bulk(m.Record.Value)
			bytes += len(m.Record.Topic) + len(m.Record.Value)
		}
		if n == 0 {
			return bytes, false
		}
	}
	return bytes, true
}

// push posts messages and notices as they come, and returns why it cannot go on.
func (l *listener) push(ctx context.Context) (err error) {
	heartbeat := time.NewTicker(l.server.heartbeat)
	defer heartbeat.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-l.buffer.Ready():
			err = l.post(ctx, l.forward)
		case <-l.watcher.Ready():
			err = l.post(ctx, l.writeNotices)
		case <-l.watcher.ReadyElsewhere():
			err = l.post(ctx, l.writeNotices)
		case <-l.firstCounts.C:
			err = l.post(ctx, l.writeFirstCounts)
		case <-heartbeat.C:
			err = l.post(ctx, l.writeHeartbeats)
		}
	}
	return err
}

func (l *listener) forward(_ context.Context, w *wire.Writer) error {
	if l.buffer.Dropped() > 0 {
		return errFellBehind
	}
	l.writeMessages(w)
	return l.buffer.Err()
}

func (l *listener) post(ctx context.Context, write func(context.Context, *wire.Writer) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	b := outbox.NewBatch()
	b.RESP3 = l.resp3
	err := write(ctx, &b.Writer)
	if len(b.Buf) == 0 {
		b.Recycle()
	} else {
		l.out.Post(b)
	}
	return err
}

// A CrimsonQ client subscribes to its consumer's id, and pulls only on a notice:
// once for a message's id, and until it has them all for a count.
const (
	// firstCountDelay holds back the first count, because the client attaches its
	// handler only after the subscription is confirmed.
	firstCountDelay   = 200 * time.Millisecond
	heartbeatInterval = 30 * time.Second
)

func (l *listener) writeNotices(ctx context.Context, w *wire.Writer) error {
	events, err := l.watcher.Take(ctx)
	for _, event := range events {
		for _, id := range event.IDs {
			writeNotice(w, event.Queue, id.String())
		}
	}
	return err
}

func (l *listener) writeFirstCounts(ctx context.Context, w *wire.Writer) error {
	for channel := range l.uncounted {
		l.writePendingCount(ctx, w, channel)
	}
	clear(l.uncounted)
	return nil
}

func (l *listener) writeHeartbeats(ctx context.Context, w *wire.Writer) error {
	for channel := range l.cancels[byChannel] {
		l.writePendingCount(ctx, w, channel)
	}
	return nil
}

// writePendingCount writes nothing for the usual channel, which names no queue.
func (l *listener) writePendingCount(ctx context.Context, w *wire.Writer, channel string) {
	if g, err := l.session.Summary(ctx, l.namespace, channel); err == nil && g.Traits.SendsNotices {
		writeNotice(w, channel, "pendingCount:"+strconv.FormatInt(g.Counts.Pending, 10))
	}
}

func writeNotice(w *wire.Writer, consumer, text string) {
	w.Push(3)
	w.String("message")
	w.String(consumer)
	w.String(text)
}
