package resp

import (
	"context"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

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
		if !event.Traits.SendsNotices {
			continue
		}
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
	if g, err := l.session.Summary(ctx, api.DefaultNamespace, channel); err == nil && g.Traits.SendsNotices {
		writeNotice(w, channel, "pendingCount:"+strconv.FormatInt(g.Counts.Pending, 10))
	}
}

func writeNotice(w *wire.Writer, consumer, text string) {
	w.Push(3)
	w.String("message")
	w.String(consumer)
	w.String(text)
}
