package broker

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/calendar"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// maxScheduledBytes bounds a schedule's message, which is written again at each of its times.
	maxScheduledBytes = 256 << 10
	// shownTimes is how many of its next times a schedule tells.
	shownTimes = 5
)

// scheduleHandle is the handle on whichever schedule has a name.
type scheduleHandle struct {
	namespace
	name string
}

// find returns a zero schedule if there is none.
func (h scheduleHandle) find(ctx context.Context) (s machine.Schedule, err error) {
	err = h.view(ctx, func(v shard.View, n machine.Namespace) error {
		s = v.Schedule(n, h.name)
		return nil
	})
	return s, err
}

// replace proposes that a schedule, if it is still at that version, becomes another and publishes messages.
// Those count towards the quotas of the payer.
func (h scheduleHandle) replace(ctx context.Context, payer *auth.Identity, version uint64, to *machine.Schedule, messages []api.Message) *Pending {
	ref, err := h.ref()
	if err != nil {
		return &Pending{err: err}
	}
	op := &machine.ScheduleOp{Namespace: ref, Name: strings.Clone(h.name), Version: version, To: to}
	if len(messages) == 0 {
		return Proposed(h.b.shard.ProposeFor(ctx, op))
	}
	return Guard{payer, h.namespace}.propose(ctx, messages, RequestID{}, nil, true, func(publish *machine.PublishOp) machine.Op {
		op.Publish = publish
		return op
	})
}

// messageFor returns what the schedule publishes for one of its times.
func (h scheduleHandle) messageFor(m api.Message, due time.Time) api.Message {
	m.Headers = withHeaders(m.Headers, api.Headers{
		{Key: api.HeaderSchedule, Value: h.name},
		{Key: api.HeaderScheduleTime, Value: due.UTC().Format(time.RFC3339Nano)},
	})
	return m
}

// resolve fills in a schedule's defaults, and checks all but the caller's rights.
func (h scheduleHandle) resolve(ctx context.Context, c api.ScheduleConfig) (api.ScheduleConfig, error) {
	c, err := h.b.ResolveSchedule(h.name, c)
	if err != nil {
		return c, err
	}
	_, err = h.prepare(ctx, []api.Message{h.messageFor(c.Message, h.b.Now())})
	if err == nil && c.Message.Queue != "" {
		err = h.checkTarget(ctx, "", c.Message.Queue)
		if errors.Is(err, api.ErrNotFound) {
			err = api.ErrInvalid.Withf("message.queue: %v", err)
		}
	}
	return c, err
}

// ResolveSchedule fills in a schedule's defaults, and checks all that does not depend on what exists.
func (b *Broker) ResolveSchedule(name string, c api.ScheduleConfig) (api.ScheduleConfig, error) {
	c.Cron, c.Timezone, c.Missed = strings.TrimSpace(c.Cron), cmp.Or(c.Timezone, "UTC"), cmp.Or(c.Missed, api.MissedOnce)
	c.Message.Envelope = ""
	times, err := calendar.Parse(c.Cron, c.Timezone)
	if err := cmp.Or(b.checkName("schedule", name), err); err != nil {
		return c, err
	}
	switch m := &c.Message; {
	case times.Next(b.Now()).IsZero():
		return c, api.ErrInvalid.Withf("cron %.64q is never due: check its day and its month", c.Cron)
	case c.Missed != api.MissedOnce && c.Missed != api.MissedAll && c.Missed != api.MissedSkip:
		return c, api.ErrInvalid.Withf("missed cannot be %.64q: use once, all or skip", c.Missed)
	case !m.Timestamp.IsZero() || !m.DeliverAt.IsZero() || m.DedupID != "":
		return c, api.ErrInvalid.Withf("a schedule's message cannot have a timestamp, deliver_at or dedup_id, which would fit only one of its times: leave them out")
	case storedSize(m) > maxScheduledBytes:
		return c, api.ErrTooLarge.Withf("the message has %d bytes, past the limit of %s for a schedule: send less", storedSize(m), size.Text(maxScheduledBytes))
	}
	_, err = b.checkMessages([]api.Message{c.Message})
	return c, err
}

// startAnew makes the first time after now the schedule's next.
func (h scheduleHandle) startAnew(s *machine.Schedule) error {
	times, err := calendar.Parse(s.Cron, s.Timezone)
	if err == nil {
		s.Next = record.TimeOf(times.Next(h.b.Now().Truncate(time.Millisecond)))
	}
	return err
}

func (h scheduleHandle) describe(s *machine.Schedule) api.ScheduleInfo {
	info := api.ScheduleInfo{Name: h.name, Config: s.ScheduleConfig, User: s.User, Paused: s.Paused, Runs: s.Runs, LastRun: s.LastRun.Time(), Error: s.Error}
	if times, err := calendar.Parse(s.Cron, s.Timezone); err == nil && !s.Paused {
		info.Next = times.Upcoming(s.Next.Time(), shownTimes)
	}
	return info
}
