package shard

import (
	"context"
	"log/slog"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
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

// deletions carries what apply has deleted to the log and the metrics.
type deletions struct {
	unlogged []machine.Deletion
	total    Deleted
	// summed is what total was at summedAt, when the log last told of messages.
	summed   Deleted
	summedAt record.Time
}

func (d *deletions) note(e *machine.Effects) {
	d.unlogged = append(d.unlogged, e.Expired...)
	d.total.PastRetention += e.PastRetention
	d.total.Retained += e.ExpiredRetained
	for _, q := range e.Expired {
		_, count := d.total.kindOf(q)
		*count++
		d.total.Unfinished += q.Unfinished
	}
}

func (d *Deleted) kindOf(q machine.Deletion) (name string, count *int64) {
	switch {
	case q.Traits.SyncedPulls:
		return "an MQTT session", &d.Sessions
	case q.Traits.DividesBursts:
		return "a shared subscription", &d.Shares
	}
	return "a queue", &d.Queues
}

// Deleted returns the counts.
func (v View) Deleted() Deleted { return v.s.deletions.total }

// logDeletions gives each queue a line. Messages that age out share one a minute.
func (j *janitor) logDeletions() {
	var queues []machine.Deletion
	var aged Deleted
	j.locked(func(v View) {
		d := &v.s.deletions
		queues, d.unlogged = d.unlogged, nil
		since := Deleted{PastRetention: d.total.PastRetention - d.summed.PastRetention, Retained: d.total.Retained - d.summed.Retained}
		if since != (Deleted{}) && d.summedAt.Add(time.Minute) <= v.Now {
			aged, d.summed, d.summedAt = since, d.total, v.Now
		}
	})
	for _, q := range queues {
		level := slog.LevelInfo
		if q.Unfinished > 0 {
			level = slog.LevelWarn
		}
		what, _ := new(Deleted).kindOf(q)
		j.logger.Log(context.Background(), level, "deleted "+what, "namespace", q.Namespace, "queue", q.Queue, "cause", q.Cause, "messages", q.Unfinished)
	}
	if aged != (Deleted{}) {
		j.logger.Info("deleted old messages", "past_retention", aged.PastRetention, "retained_and_expired", aged.Retained)
	}
}
