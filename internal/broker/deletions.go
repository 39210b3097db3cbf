package broker

import (
	"context"
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/internal/record"
)

// Deleted counts what the broker has deleted by itself since its start.
type Deleted struct {
	Sessions, Shares, Queues int64
	// Unfinished are the messages that went with those.
	Unfinished int64
	// PastRetention are messages of created topics, and Retained the retained
	// messages whose time had passed.
	PastRetention, Retained int64
}

// deletions carries what apply has deleted to the log and the metrics. Only a
// broker that serves takes them up, so a replay or a follower repeats none.
type deletions struct {
	// fresh and freshCounts are of the entry that was applied last.
	fresh       []deletion
	freshCounts Deleted

	unlogged []deletion
	total    Deleted
	// summed is what total was at summedAt, when the log last told of messages.
	summed   Deleted
	summedAt record.Time
}

// deletion is a queue that the broker has deleted.
type deletion struct {
	what, space, queue, cause string
	unfinished                int64
}

// expireMailbox deletes a queue that nobody has asked to have deleted.
func (m *machine) expireMailbox(box *mailbox, cause string) {
	counts, what := &m.deletions.freshCounts, "a queue"
	switch {
	case box.device != nil:
		what = "an MQTT session"
		counts.Sessions++
	case box.isMQTT():
		what = "a shared subscription"
		counts.Shares++
	default:
		counts.Queues++
	}
	counts.Unfinished += box.Unfinished()
	m.deletions.fresh = append(m.deletions.fresh, deletion{what, box.space.name, box.name, cause, box.Unfinished()})
	m.deleteMailbox(box)
}

func (d *deletions) forgetFresh() { d.fresh, d.freshCounts = nil, Deleted{} }

func (d *deletions) takeUpFresh() {
	d.unlogged = append(d.unlogged, d.fresh...)
	d.total.Sessions += d.freshCounts.Sessions
	d.total.Shares += d.freshCounts.Shares
	d.total.Queues += d.freshCounts.Queues
	d.total.Unfinished += d.freshCounts.Unfinished
	d.total.PastRetention += d.freshCounts.PastRetention
	d.total.Retained += d.freshCounts.Retained
	d.forgetFresh()
}

// logDeletions gives each queue a line. Messages that age out share one a minute.
func (b *Broker) logDeletions(now record.Time) {
	b.mu.Lock()
	d := &b.deletions
	queues := d.unlogged
	d.unlogged = nil
	pastRetention, retained := d.total.PastRetention-d.summed.PastRetention, d.total.Retained-d.summed.Retained
	sums := pastRetention+retained > 0 && d.summedAt.Add(time.Minute) <= now
	if sums {
		d.summed, d.summedAt = d.total, now
	}
	b.mu.Unlock()

	for _, q := range queues {
		level := slog.LevelInfo
		if q.unfinished > 0 {
			level = slog.LevelWarn
		}
		b.logger.Log(context.Background(), level, "deleted "+q.what, "namespace", q.space, "queue", q.queue, "cause", q.cause, "messages", q.unfinished)
	}
	if sums {
		b.logger.Info("deleted old messages", "past_retention", pastRetention, "retained_and_expired", retained)
	}
}

func (b *Broker) deleted() Deleted {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.deletions.total
}
