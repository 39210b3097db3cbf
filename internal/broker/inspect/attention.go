package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
)

const (
	maxConcerns = 20
	nearlyFull  = 0.9
	longWait    = 5 * time.Minute
	// maxAged is how many queues, the longest, a status reads the age of.
	maxAged = 100
)

// byUrgency has the least pressing first.
var byUrgency = []api.ConcernKind{
	api.ConcernBehind, api.ConcernUnconsumed, api.ConcernPaused, api.ConcernOverdue, api.ConcernStuck, api.ConcernDown, api.ConcernFailed, api.ConcernRefused, api.ConcernMissed, api.ConcernAbandoned, api.ConcernFull,
}

// attention picks what most needs looking at, from any number of queues.
type attention struct {
	count    int
	pressing ranking[concern]
	consumed ranking[reading] // those with consumers and a backlog
}

// concern is an [api.Concern] that has yet to be worth a sentence.
type concern struct {
	kind     api.ConcernKind
	messages int64
	queue    reading
	age      time.Duration
	// It may be about a group or a schedule, in place of a queue.
	group, schedule string
	cause           string
}

func newAttention() *attention {
	return &attention{pressing: ranking[concern]{limit: maxConcerns}, consumed: ranking[reading]{limit: maxAged}}
}

func (a *attention) add(c concern) {
	a.count++
	a.pressing.offer(int64(slices.Index(byUrgency, c.kind))<<56|c.messages, c)
}

func (a *attention) consider(r *reading) {
	note := func(kind api.ConcernKind, messages int64) {
		if messages > 0 {
			a.add(concern{kind: kind, messages: messages, queue: *r})
		}
	}
	if r.fill >= nearlyFull {
		note(api.ConcernFull, r.unfinished())
	}
	note(api.ConcernFailed, r.counts.Failed)
	note(api.ConcernOverdue, r.counts.Delayed)
	note(api.ConcernStuck, r.overrun.Messages)
	switch {
	case r.absence.abandoned:
		note(api.ConcernAbandoned, r.unfinished())
	case r.paused:
		note(api.ConcernPaused, r.counts.Pending)
	case r.push != nil && r.push.State == api.EndpointDown:
		note(api.ConcernDown, r.unfinished()-r.counts.Failed)
	case r.consumers == 0 && r.push == nil:
		note(api.ConcernUnconsumed, r.counts.Pending)
	case r.counts.Pending > 0:
		a.consumed.offer(r.counts.Pending, *r)
	}
}

func (a *attention) considerAges(ctx context.Context, in *Inspector) error {
	for _, r := range a.consumed.items {
		age, err := in.oldestPendingAge(ctx, &r)
		if err != nil {
			return err
		}
		if age >= longWait {
			a.add(concern{kind: api.ConcernBehind, messages: r.counts.Pending, queue: r, age: age})
		}
	}
	return nil
}

// list returns the most pressing concerns, behind those of the server, and how many there are in all.
func (a *attention) list(ofServer []api.Concern, hidesErrors bool) (list []api.Concern, count int) {
	list = ofServer
	count = a.count + len(list)
	for _, c := range a.pressing.items {
		list = append(list, api.Concern{Kind: c.kind, Queue: c.queue.name, Group: c.group, Schedule: c.schedule, Messages: c.messages, Detail: c.detail(hidesErrors)})
	}
	return list[:min(len(list), maxConcerns)], count
}

func (c *concern) detail(hidesErrors bool) string {
	told := func(text string) string {
		if hidesErrors {
			return "an error that a monitor is not shown"
		}
		return text
	}
	switch c.kind {
	case api.ConcernAbandoned:
		return fmt.Sprintf("it holds %s, and a full one refuses publishes; %s", plural.Count(c.messages, "message"), c.queue.absence.advice(c.queue.name))
	case api.ConcernFull:
		return fmt.Sprintf("%.0f%% full, and at its limit it refuses publishes: consume or purge it, or raise max_bytes or max_messages", 100*c.queue.fill)
	case api.ConcernRefused:
		return "its message is refused, and is tried again: " + told(c.cause)
	case api.ConcernMissed:
		return fmt.Sprintf("retention removed %s that the group had not committed: run its members and lengthen retention, or reset or delete the group", plural.Count(c.messages, "message"))
	case api.ConcernFailed:
		if c.queue.name == api.UndeliveredQueue {
			return fmt.Sprintf(`%d refused by their shards: read the errors, then send them on with "fanlog queue move %s --to QUEUE --where ...", or purge`, c.messages, c.queue.name)
		}
		if blocked := c.queue.counts.Blocked; blocked > 0 {
			return fmt.Sprintf("%d failed, and %d blocked behind their keys: read the errors, then retry or purge", c.messages, blocked)
		}
		return fmt.Sprintf("%d failed: read the errors, then retry or purge", c.messages)
	case api.ConcernOverdue:
		return fmt.Sprintf("%d past their lease: look for a consumer that hangs, or lengthen the lease", c.messages)
	case api.ConcernStuck:
		o := c.queue.overrun
		return fmt.Sprintf("%d active for many times their lease, the longest for %v with %q: look for a handler that hangs, and give it a timeout",
			c.messages, o.Longest.Round(time.Second), o.Consumer)
	case api.ConcernDown:
		p := c.queue.push
		return fmt.Sprintf("%d waiting for its webhook, down since %s with %q: bring it back, or change push.url",
			c.messages, p.Since.Format(time.RFC3339), told(p.Answers[0].Error))
	case api.ConcernPaused:
		return fmt.Sprintf("paused, with %d pending: resume it", c.messages)
	case api.ConcernUnconsumed:
		if c.queue.absence.offline {
			return fmt.Sprintf("%d pending for an MQTT client that has been away for %v: they are sent when it connects", c.messages, c.queue.absence.away.Round(time.Second))
		}
		return fmt.Sprintf("%d pending, and no consumer: start one, or delete the queue", c.messages)
	}
	return fmt.Sprintf("%d pending, the oldest due %v ago: %s", c.messages, c.age.Round(time.Second), c.queue.remedy())
}

// remedy says what would work off a backlog sooner.
func (r *reading) remedy() string {
	switch {
	case r.hasRate:
		return "raise its rate, or add consumers"
	case r.push != nil:
		return "raise push.concurrency"
	}
	return "add consumers"
}
