package broker

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
)

func TestATargetNeedsTheRightToPublishThere(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, q := x.Context(), x.queue(x.ana, "ana", "ana/#")
		x.queue(x.bob, "bob")
		for _, target := range []api.DeadLetter{{Queue: "bob"}, {Queue: "bob-missing"}, {Topic: "bob/dead"}} {
			x.is(errorOf(x.ana.CreateQueue(ctx, "ana-new", api.QueueConfig{DeadLetter: target})), api.ErrForbidden)
			x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.DeadLetter = target; return nil }), api.ErrForbidden)
			x.is(errorOf(x.ana.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@daily", Message: api.Message{Queue: target.Queue, Topic: target.Topic}})), api.ErrForbidden)
		}
		x.is(errorOf(q.Move(ctx, api.MoveOptions{To: "bob", All: true})), api.ErrForbidden)

		// A target that an admin has set does not lock the queue's user out.
		x.is(x.queue(x.owner, "ana", "ana/#").Alter(ctx, func(c *api.QueueConfig) error { c.DeadLetter.Queue = "bob"; return nil }), nil)
		x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.Lease = time.Minute; return nil }), nil)
	})
}

func TestAMoveLeavesWhatItsCallerMayNotRead(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, all := x.Context(), x.queue(x.owner, "ana", "ana/#", "bob/#")
		x.publish(x.bob, api.Message{Topic: "bob/secret"})
		x.publish(x.owner, api.Message{Topic: "ana/own"})
		x.is(all.RemoveFilter(ctx, "bob/#"), nil)
		to := x.queue(x.ana, "ana-2")
		x.is(errorOf(x.queue(x.ana, "ana", "ana/#").Move(ctx, api.MoveOptions{To: "ana-2", All: true})), nil)
		if pulled, err := to.Pull(ctx, api.PullOptions{Limit: 10}); err != nil || len(pulled) != 1 || pulled[0].Topic != "ana/own" || pulled[0].User != "" {
			t.Errorf("pulled %+v, %v", pulled, err)
		}
	})
}

// The queue is paused, so nothing is sent anywhere.
func TestADeadLetterOrAPushSendsOnNothingThatItsSetterMayNotRead(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx, all, role := x.Context(), x.queue(x.owner, "ana", "ana/#", "bob/#"), tenant
		role.PushHosts = []string{"ana.test"}
		x.is(x.accounts.SetRole(ctx, "tenant", role), nil)
		x.is(all.Pause(ctx), nil)
		x.publish(x.bob, api.Message{Topic: "bob/secret"})
		x.is(all.RemoveFilter(ctx, "bob/#"), nil)
		x.queue(x.ana, "ana-2")
		q := x.queue(x.ana, "ana", "ana/#")
		expect := func(want error) {
			x.Helper()
			x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.DeadLetter.Queue = "ana-2"; return nil }), want)
			x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.Push.URL = "http://ana.test"; return nil }), want)
		}
		expect(api.ErrForbidden)

		x.is(all.Alter(ctx, func(c *api.QueueConfig) error { c.DeadLetter.Queue = "ana-2"; return nil }), nil)
		x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.Lease = time.Minute; return nil }), nil)
		x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.DeadLetter.On = []api.DeadReason{api.DeadExpired}; return nil }), api.ErrForbidden)
		x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.DeadLetter = api.DeadLetter{}; return nil }), nil)

		x.is(errorOf(all.Purge(ctx, api.PurgeOptions{All: true})), nil)
		x.publish(x.ana, api.Message{Topic: "ana/own"})
		wide := api.Binding{Queue: "ana", Key: "bob.#"}
		x.is(x.owner.Exchanges().Bind(ctx, api.TopicExchange, wide), nil)
		expect(api.ErrForbidden)
		x.is(x.owner.Exchanges().Unbind(ctx, api.TopicExchange, wide), nil)
		expect(nil)
	})
}

func TestAScheduleOutlastsItsSetterAndNamesThem(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		x.is(errorOf(x.ana.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@every 1s", Message: api.Message{Topic: "ana/tick"}})), nil)
		x.is(x.accounts.DeleteUser(ctx, "ana"), nil)
		time.Sleep(1500 * time.Millisecond)
		if info, err := x.owner.Schedules().Get(ctx, "s"); err != nil || info.User != "ana" || info.Runs != 1 {
			t.Errorf("an admin is shown %+v, %v", info, err)
		}
	})
}

func TestAScheduleIsItsPublishersAlone(t *testing.T) {
	withTenants(t, func(x tenancy) {
		ctx := x.Context()
		audit, err := x.owner.CreateQueue(ctx, "wiretap", api.QueueConfig{Filters: []string{"#"}, MaxMessages: 1})
		x.is(err, nil)
		x.is(errorOf(x.ana.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@every 1s", Message: api.Message{Topic: "ana/tick"}})), nil)
		x.is(errorOf(x.bob.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@daily", Message: api.Message{Topic: "bob/tick"}})), api.ErrForbidden)
		time.Sleep(2 * time.Second)
		synctest.Wait()
		if info, err := x.ana.Schedules().Get(ctx, "s"); err != nil || !strings.Contains(info.Error, "full") || strings.Contains(info.Error, "wiretap") {
			t.Errorf("its setter is shown %+v, %v", info, err)
		}
		if status, err := x.bob.Status(ctx); err != nil || status.Concerns > 0 {
			t.Errorf("another user is shown %+v, %v", status, err)
		}
		if pulled, err := audit.Pull(ctx, api.PullOptions{}); err != nil || pulled[0].User != "ana" {
			t.Errorf("pulled %+v, %v", pulled, err)
		}
	})
}
