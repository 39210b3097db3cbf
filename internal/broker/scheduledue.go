package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/calendar"
	"github.com/fanlog/fanlog/internal/storage/record"
)

const (
	// maxLate is how late a broker that runs may be, before a time counts as missed.
	maxLate = time.Minute
	// maxMissed bounds the times that [api.MissedAll] makes up for.
	maxMissed = 10_000
	// maxFiringBytes bounds the messages of the schedules that share a commit.
	maxFiringBytes = 8 << 20
)

// firing is a schedule's messages for some of its times, on their way.
type firing struct {
	scheduleHandle
	schedule machine.Schedule
	calendar calendar.Calendar
	// payer is the user who has set it, for that user's quotas.
	payer Guard
	// times are those that it still owes, and next is the one after them.
	times []time.Time
	next  time.Time
	// sent has the first count of them.
	sent  *Pending
	count int
}

// FireSchedules takes a step for the first of the schedules that are due. What was due before
// since has been missed.
func (b *Broker) FireSchedules(ctx context.Context, due []machine.ScheduleName, since time.Time) (err error) {
	var firings []*firing
	for bytes := 0; len(due) > 0 && bytes < maxFiringBytes; due = due[1:] {
		f := &firing{scheduleHandle: scheduleHandle{b.namespace(due[0].Namespace), due[0].Name}}
		f.schedule, err = f.find(b.shard.Provisional(ctx))
		if err != nil {
			return err
		}
		if s := &f.schedule; s.Version != 0 && !s.Paused && s.Next != 0 {
			f.start(ctx, since)
			firings, bytes = append(firings, f), bytes+(f.count+1)*storedSize(&s.Message)
		}
	}
	for _, f := range firings {
		f.retryFirst(ctx)
	}
	for _, f := range firings {
		f.noteRefusal(ctx)
	}
	for _, f := range firings {
		_, failure := f.sent.Wait(ctx)
		if failure == nil && f.count > 0 {
			b.ledger.TakeScheduled(new(f.payer.tenant()), f.count)
		}
		if !machine.IsStale(failure) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

func (f *firing) start(ctx context.Context, since time.Time) {
	var err error
	f.user = f.schedule.User
	f.payer = Guard{f.b.auth.Owner(), f.namespace}
	if f.user != "" {
		f.payer.who = f.b.auth.As(f.user, "", "")
	}
	f.calendar, err = calendar.Parse(f.schedule.Cron, f.schedule.Timezone)
	if err != nil { // this node lacks the zone
		f.sent = &Pending{err: err}
		return
	}
	f.plan(since, f.b.Now())
	if len(f.times) > 0 {
		if err := f.b.ledger.AllowScheduled(new(f.payer.tenant())); err != nil {
			f.sent = &Pending{err: err}
			return
		}
	}
	f.send(ctx, min(len(f.times), maxForwardMessages, maxForwardBytes/storedSize(&f.schedule.Message)))
}

// plan lists the times to publish for: those of the missed ones that the schedule wants, and then the others.
func (f *firing) plan(since, now time.Time) {
	if late := now.Add(-maxLate); late.After(since) {
		since = late
	}
	f.next = f.schedule.Next.Time()
	if f.next.Before(since) {
		wanted := map[api.Missed]int{api.MissedOnce: 1, api.MissedAll: maxMissed}[f.schedule.Missed]
		missed := f.calendar.Latest(f.next, since, max(wanted, 1))
		f.times, f.next = missed[max(len(missed)-wanted, 0):], f.calendar.Next(missed[len(missed)-1])
	}
	for ; !f.next.IsZero() && !f.next.After(now); f.next = f.calendar.Next(f.next) {
		f.times = append(f.times, f.next)
	}
}

// send proposes the messages of the first n times.
func (f *firing) send(ctx context.Context, n int) {
	to, messages := f.schedule, make([]api.Message, n)
	for i := range messages {
		messages[i] = f.messageFor(to.Message, f.times[i])
	}
	to.Next, to.Runs, to.Error, to.RetryAt = record.TimeOf(f.next), to.Runs+int64(n), "", 0
	if n < len(f.times) {
		to.Next = record.TimeOf(f.times[n])
	}
	if n > 0 {
		to.LastRun = f.b.shard.Now()
	}
	f.sent, f.count = f.replace(ctx, f.payer.who, f.schedule.Version, &to, messages), n
}

// refusal waits for the answer, and returns it if the messages were turned away.
func (f *firing) refusal(ctx context.Context) error {
	_, err := f.sent.Wait(ctx)
	if isRefusal(err) || errors.Is(err, api.ErrDiskFull) || errors.Is(err, api.ErrQuotaExceeded) || errors.Is(err, api.ErrRateLimited) {
		return err
	}
	return nil
}

// retryFirst sends one message alone, since a target may have room for that.
func (f *firing) retryFirst(ctx context.Context) {
	if f.count > 1 && f.refusal(ctx) != nil {
		f.send(ctx, 1)
	}
}

// noteRefusal leaves the time due, and has it tried again after as long as it has waited, up to ten seconds.
func (f *firing) noteRefusal(ctx context.Context) {
	refusal := f.refusal(ctx)
	if refusal == nil {
		return
	}
	to, now := f.schedule, f.b.shard.Now()
	if to.Error == "" && !errors.Is(refusal, api.ErrRateLimited) {
		f.b.options.Logger.Warn("a schedule's message is refused; trying again", "namespace", f.namespace.name, "schedule", f.name, "error", refusal)
	}
	to.Error, to.RetryAt = causeOf(refusal, to.Message.Queue), now.Add(min(max(record.Between(to.Next, now), time.Second), 10*time.Second))
	f.sent, f.count = f.replace(ctx, f.payer.who, to.Version, &to, nil), 0
}
