package brokertest

import (
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// schedule sets one that publishes its name to the topic of that name.
func (b *rig) schedule(name, cron string, missed api.Missed) api.ScheduleInfo {
	return must(b.Schedules().Set(ctx, name, api.ScheduleConfig{Cron: cron, Missed: missed, Message: api.Message{Topic: name, Value: []byte(name)}}))
}

// takeDue completes all of a queue's messages, and checks the times that they were due, as counted from a start.
func (q *mailbox) takeDue(start time.Time, want string) {
	q.b.t.Helper()
	deliveries := must(q.Pull(ctx, api.PullOptions{Limit: api.MaxPull}))
	times := make([]string, len(deliveries))
	for i, d := range deliveries {
		times[i] = must(time.Parse(time.RFC3339, d.Headers.Get(api.HeaderScheduleTime))).Sub(start).String()
	}
	q.b.want("times in "+q.Name(), strings.Join(times, " "), want)
	q.complete(deliveries...)
}

func TestSchedulePublishesAtEachOfItsTimes(t *testing.T) {
	each(t, func(b *rig) {
		q, start, schedules := b.queue("q", api.QueueConfig{}), time.Now().UTC(), b.Schedules()
		config := api.ScheduleConfig{Cron: "@every 10s", Message: api.Message{Queue: "q", Key: []byte{}, Value: []byte{0xff}, Headers: api.Headers{{Key: "a", Value: "b"}}, Priority: 2}}
		info := must(schedules.Set(ctx, "tick", config))
		config.Timezone, config.Missed = "UTC", api.MissedOnce
		b.want("settings", info.Config, config)
		b.want("next times", []any{len(info.Next), info.Next[4]}, []any{5, start.Add(50 * time.Second)})
		d := must(q.await("")())[0]
		b.want("first", []any{time.Since(start), d.Value, d.Headers.Get("a"), d.Headers.Get(api.HeaderSchedule)}, []any{10 * time.Second, []byte{0xff}, "b", "tick"})
		q.complete(d)

		pass(15 * time.Second)
		must(schedules.Set(ctx, "tick", config)) // which keeps its rhythm
		b.want("queues", must(schedules.Run(ctx, "tick")).Queues, 1)
		pass(5 * time.Second)
		q.takeDue(start, "20s 25s 30s")

		b.want("next times in a pause", len(must(schedules.Pause(ctx, "tick")).Next), 0)
		pass(time.Minute)
		must(schedules.Resume(ctx, "tick"))
		pass(10 * time.Second)
		q.takeDue(start, "1m40s")
		info = must(schedules.Get(ctx, "tick"))
		b.want("runs", []any{info.Runs, info.LastRun}, []any{int64(5), start.Add(100 * time.Second)})

		check(schedules.Delete(ctx, "tick"))
		pass(time.Minute)
		q.takeDue(start, "")
		b.refused(errorOf(schedules.Run(ctx, "tick")), api.ErrNotFound, "tick")
	})
}

func TestScheduleAfterDowntime(t *testing.T) {
	eachDurable(t, func(b *rig) {
		start, queues := time.Now(), map[api.Missed]*mailbox{}
		want := map[api.Missed]string{api.MissedOnce: "10s 40s 50s", api.MissedAll: "10s 20s 30s 40s 50s", api.MissedSkip: "10s 50s"}
		for missed := range want {
			queues[missed] = b.queue(string(missed), api.QueueConfig{})
			b.schedule(string(missed), "@every 10s", missed)
		}
		pass(10 * time.Second)
		b.restart(0)
		b.restart(35 * time.Second)
		b.restart(0)
		pass(time.Until(start.Add(55 * time.Second)))
		for missed, q := range queues {
			q.takeDue(start, want[missed])
		}
	})
}

func TestMissedTimesAreBounded(t *testing.T) {
	run(t, []target{disk}, broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.schedule("q", "* * * * *", api.MissedAll)
		b.restart(10*365*24*time.Hour + time.Second)
		b.want("pending", q.info().Counts.Pending, int64(10_000))
	})
}

func TestDailyScheduleFiresOnceOnBothDaysOfAChange(t *testing.T) {
	run(t, []target{disk}, broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		for _, change := range []time.Time{time.Date(2000, 4, 2, 0, 0, 0, 0, time.UTC), time.Date(2000, 10, 29, 0, 0, 0, 0, time.UTC)} {
			b.restart(time.Until(change))
			for _, hour := range []string{"1", "2"} {
				must(b.Schedules().Set(ctx, hour, api.ScheduleConfig{
					Cron: "30 " + hour + " * * *", Timezone: "America/New_York", Missed: api.MissedSkip, Message: api.Message{Topic: "q", Value: []byte(hour)},
				}))
			}
			pass(12 * time.Hour)
			q.complete(q.takeAll("1 2")...)
		}
	})
}

func TestRefusedScheduleKeepsItsTimes(t *testing.T) {
	each(t, func(b *rig) {
		b.needs(oneLimit)
		q, start := b.queue("q", api.QueueConfig{MaxMessages: 1}), time.Now()
		b.schedule("q", "@every 1h", api.MissedAll)
		pass(3*time.Hour + time.Minute)
		b.mentions(must(b.Schedules().Get(ctx, "q")).Error, "full")
		concern := must(b.Status(ctx)).Attention[1]
		b.want("concern", []any{concern.Kind, concern.Schedule}, []any{api.ConcernRefused, "q"})
		for _, due := range []string{"1h0m0s", "2h0m0s", "3h0m0s", ""} {
			q.takeDue(start, due)
			pass(10 * time.Second)
		}
		b.want("error", must(b.Schedules().Get(ctx, "q")).Error, "")
	})
}

func TestSchedulesAreListedAndGoWithTheirNamespace(t *testing.T) {
	each(t, func(b *rig) {
		other := b.Namespace("other").Schedules()
		for _, name := range numbers(40) {
			must(other.Set(ctx, name, api.ScheduleConfig{Cron: "@hourly", Message: api.Message{Topic: "t", Retain: true, Value: []byte("x")}}))
		}
		b.want("in the default namespace", len(must(b.Schedules().List(ctx, api.Page{}))), 0)
		b.want("in all", len(must(other.List(ctx, api.Page{}))), 40)
		page := must(other.List(ctx, api.Page{Prefix: "1", After: "17", Limit: 5}))
		b.want("a page", []any{len(page), page[0].Name}, []any{2, "18"})
		check(b.DeleteNamespace(ctx, "other"))
		pass(2 * time.Hour)
		b.want("namespaces", must(b.Namespaces(ctx)), []string{api.DefaultNamespace})
	})
}

func TestWrongScheduleIsRefused(t *testing.T) {
	each(t, func(b *rig) {
		m := api.Message{Topic: "t"}
		for words, wrong := range map[string]api.ScheduleConfig{
			"field 2 (hour)": {Cron: "0 25 * * *", Message: m}, "never due": {Cron: "0 0 30 2 *", Message: m},
			"timezone": {Cron: "@daily", Timezone: "Berlin", Message: m}, "missed": {Cron: "@daily", Missed: "some", Message: m},
			"no topic": {Cron: "@daily"}, "message.queue": {Cron: "@daily", Message: api.Message{Queue: "missing"}},
			"dedup_id": {Cron: "@daily", Message: api.Message{Topic: "t", DedupID: "x"}},
		} {
			b.refused(errorOf(b.Schedules().Set(ctx, "s", wrong)), api.ErrInvalid, words)
		}
		m.Value = make([]byte, 1<<20)
		b.refused(errorOf(b.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@daily", Message: m})), api.ErrTooLarge, "256")
	})
}
