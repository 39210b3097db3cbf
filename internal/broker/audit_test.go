package broker_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func auditedRig(t *testing.T) *rig {
	return newRig(t, must(broker.Open(broker.Options{Memory: true, Audit: &api.AuditConfig{}})))
}

// trail returns all events that the options select, oldest first.
func (r *rig) trail(o api.AuditOptions) (events []api.AuditEvent) {
	for more := true; more; more = o.Cursor != "" {
		page := must(r.Accounts().Audit(r.ctx, o))
		events, o.Cursor = append(events, page.Events...), page.NextCursor
	}
	slices.Reverse(events)
	return events
}

func TestEachChangeLeavesOneEventAndNoSecret(t *testing.T) {
	r := auditedRig(t)
	ctx, accounts := r.ctx, r.Accounts()
	var seen int
	expect := func(want string, err error) {
		t.Helper()
		var got []string
		for _, e := range r.trail(api.AuditOptions{})[seen:] {
			got, seen = append(got, strings.TrimSpace(e.Action+" "+e.Name+" "+e.Detail)), seen+1
		}
		if text := strings.Join(got, "\n"); err != nil || !strings.HasPrefix(text, want) || len(got) != min(len(want), 1) || strings.Contains(text, "s3cret") {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	orders, err := r.CreateTopic(ctx, "orders", api.TopicConfig{Partitions: 7})
	expect("topic.create orders partitions=7", err)
	expect("topic.alter orders partitions=8", orders.Alter(ctx, func(c *api.TopicConfig) error { c.Partitions++; return nil }))
	q, err := r.CreateQueue(ctx, "jobs", api.QueueConfig{Filters: []string{"orders/>"}})
	expect(`queue.create jobs filters=["orders/>"]`, err)
	expect("", errorOf(r.EnsureQueue(ctx, "jobs", api.QueueConfig{})))
	if _, err := r.CreateQueue(ctx, "jobs", api.QueueConfig{}); !errors.Is(err, api.ErrExists) {
		t.Fatal(err)
	}
	expect("queue.add_filter jobs orders", q.AddFilter(ctx, "orders"))
	expect("", errorOf(r.PublishBatch(ctx, slices.Repeat([]api.Message{numbered(1, 10)}, 3000))))
	expect("queue.create late", errorOf(r.CreateQueue(ctx, "late", api.QueueConfig{Filters: []string{"orders"}, Since: time.Unix(1, 0)})))
	expect("", errorOf(q.Move(ctx, api.MoveOptions{To: "late", All: true, DryRun: true})))
	expect(`queue.move jobs {"to":"late"`, errorOf(q.Move(ctx, api.MoveOptions{To: "late", All: true})))
	expect("queue.replay jobs", errorOf(q.Replay(ctx, api.ReplayOptions{Since: time.Unix(1, 0)})))
	expect("queue.retry jobs", errorOf(q.Retry(ctx, api.RetryOptions{All: true})))
	expect("", errorOf(q.Purge(ctx, api.PurgeOptions{All: true, DryRun: true})))
	expect("queue.purge jobs", errorOf(q.Purge(ctx, api.PurgeOptions{All: true})))
	expect("queue.pause jobs", q.Pause(ctx))
	expect("queue.alter jobs push", q.Alter(ctx, func(c *api.QueueConfig) error {
		c.Push = api.Push{URL: "http://127.0.0.1:1/s3cret", Secret: "s3cret", Headers: map[string]string{"Authorization": "s3cret"}}
		return nil
	}))
	expect("group.reset readers", errorOf(r.Group("readers").Reset(ctx, api.ResetOptions{Topics: []string{"orders"}, To: api.Latest})))
	expect("group.delete readers", r.DeleteGroup(ctx, "readers"))
	expect("schedule.set tick", errorOf(r.Schedules().Set(ctx, "tick", api.ScheduleConfig{Cron: "0 0 1 1 *", Message: api.Message{Topic: "t", Value: []byte("s3cret"), Retain: true}})))
	expect("schedule.run tick", errorOf(r.Schedules().Run(ctx, "tick")))
	expect("schedule.pause tick", errorOf(r.Schedules().Pause(ctx, "tick")))
	expect("schedule.delete tick", r.Schedules().Delete(ctx, "tick"))
	expect("retained.delete #", errorOf(r.DeleteRetained(ctx, api.DeleteRetainedOptions{Filter: "#"})))
	expect("schema.register s", errorOf(r.Schemas().Register(ctx, "s", `{"type": "object"}`)))
	expect("schema.configure s", r.Schemas().SetConfig(ctx, "s", api.SchemaConfig{Compatibility: "none"}))
	expect("schema.delete s all versions", errorOf(r.Schemas().DeleteSubject(ctx, "s")))
	expect("exchange.create x", r.Exchanges().Ensure(ctx, "x", api.ExchangeConfig{Type: api.ExchangeDirect}))
	expect(`exchange.bind x queue "late", key "k"`, r.Exchanges().Bind(ctx, "x", api.Binding{Queue: "late", Key: "k"}))
	expect("exchange.delete x", r.Exchanges().Delete(ctx, "x", api.DeleteExchangeOptions{}))
	expect("queue.delete jobs", r.DeleteQueue(ctx, "jobs", api.DeleteQueueOptions{}))
	expect(`topic.delete orders {"force":true}`, r.DeleteTopic(ctx, "orders", api.DeleteTopicOptions{Force: true}))

	expect(`role.set worker {`, accounts.SetRole(ctx, "worker", api.RoleConfig{Queues: []string{"jobs"}}))
	expect(`user.create ana role="worker" new password`, accounts.CreateUsers(ctx, api.UserConfig{Name: "ana", Role: "worker", Password: "s3cret"}))
	token, err := accounts.CreateToken(ctx, "ana", "ci")
	expect(fmt.Sprintf(`token.create ana id %s, label "ci"`, token.ID), err)
	expect("token.revoke ana id "+token.ID, accounts.RevokeToken(ctx, "ana", token.Secret))
	expect("user.delete ana", accounts.DeleteUser(ctx, "ana"))
	expect("role.delete worker", accounts.DeleteRole(ctx, "worker"))

	big := r.Namespace("big")
	expect("namespace.set_quotas big", big.SetQuotas(ctx, api.Quotas{Queues: 5}))
	for i := range 6 { // so that it goes in steps
		expect("topic.create", errorOf(big.CreateTopic(ctx, fmt.Sprint(i), api.TopicConfig{Partitions: 1000})))
	}
	expect("namespace.delete big", r.DeleteNamespace(ctx, "big"))
}

func errorOf[T any](_ T, err error) error { return err }

func TestOnlyAdminsReadTheTrailAndNobodyChangesIt(t *testing.T) {
	r := auditedRig(t)
	ctx, system, all := r.ctx, r.Namespace(api.SystemNamespace), api.Rule{Default: api.Allow}
	live := must(system.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"audit/user/#"}}))
	defer live.Close()
	forward := must(system.CreateQueue(ctx, "forward", api.QueueConfig{Filters: []string{"audit/user/#"}, MaxMessages: 1}))
	ok(r.Accounts().SetRole(ctx, "wide", api.RoleConfig{Publish: all, Subscribe: all, Namespaces: []string{"*"}, Queues: []string{"*"}, Monitor: true}))
	ok(r.Accounts().CreateUsers(ctx, api.UserConfig{Name: "bo", Role: "wide"}))
	ok(r.Accounts().CreateUsers(ctx, api.UserConfig{Name: "cy", Role: "wide"})) // although the queue is full

	bo := r.broker.Guard(r.broker.Auth().As("bo", "", ""), api.SystemNamespace)
	trail := must(system.Topic(ctx, api.AuditTopic))
	for name, err := range map[string]error{
		"read":      errorOf(bo.Accounts().Audit(ctx, api.AuditOptions{})),
		"open":      errorOf(bo.Topic(ctx, api.AuditTopic)),
		"subscribe": errorOf(bo.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"#"}})),
		"consume":   errorOf(bo.Queue(ctx, "forward")),
		"publish":   errorOf(trail.Publish(ctx, nil, []byte("{}"))),
		"by name":   errorOf(system.Publish(ctx, api.Message{Queue: "forward"})),
		"schedule":  errorOf(system.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "* * * * *", Message: api.Message{Topic: "audit"}})),
		"alter":     trail.Alter(ctx, func(c *api.TopicConfig) error { c.Retention = time.Second; return nil }),
		"truncate":  errorOf(r.broker.Guard(r.broker.Auth().Owner(), api.SystemNamespace).Expire(ctx, api.AuditTopic, 0, api.Latest)),
		"delete":    system.DeleteTopic(ctx, api.AuditTopic, api.DeleteTopicOptions{Force: true}),
		"drop":      r.DeleteNamespace(ctx, api.SystemNamespace),
	} {
		if !errors.Is(err, api.ErrForbidden) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if names := must(r.Namespaces(ctx)); slices.Contains(names, api.SystemNamespace) {
		t.Errorf("the namespaces are %q", names)
	}
	if got := must(forward.Pull(ctx, api.PullOptions{})); len(got) != 1 || got[0].Topic != "audit/user/create" || !strings.Contains(string(got[0].Value), `"name":"bo"`) {
		t.Errorf("the queue has %+v", got)
	}
	if got := must(live.Next(ctx)); got.Topic != "audit/user/create" {
		t.Errorf("the subscription got %+v", got)
	}
	if events := r.trail(api.AuditOptions{Action: "user", Limit: 1}); len(events) != 2 || events[1].Name != "cy" || events[1].Door != "local" {
		t.Errorf("the trail has %+v", events)
	}
}

func TestTheTrailIsReadInPagesAndKeptForItsRetention(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, must(broker.Open(broker.Options{Memory: true, Audit: &api.AuditConfig{Retention: time.Hour}})))
		q := r.createQueue("jobs", api.QueueConfig{})
		time.Sleep(30 * time.Minute)
		for range 300 {
			ok(q.Pause(r.ctx))
		}
		if all, recent := r.trail(api.AuditOptions{Limit: 7}), r.trail(api.AuditOptions{Since: time.Now().Add(-time.Minute), Limit: 1000}); len(all) != 301 || len(recent) != 300 {
			t.Errorf("there are %d events, and %d recent ones", len(all), len(recent))
		}
		time.Sleep(45 * time.Minute)
		if left := r.trail(api.AuditOptions{}); len(left) != 300 || left[0].Action != "queue.pause" {
			t.Errorf("%d events are left", len(left))
		}
		if _, err := r.Accounts().Audit(r.ctx, api.AuditOptions{Cursor: "-1"}); !errors.Is(err, api.ErrInvalid) {
			t.Errorf("a wrong cursor gives %v", err)
		}
	})
}

func TestRefusedLoginsAreAllCountedInFewEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := auditedRig(t)
		ok(r.Accounts().CreateUsers(r.ctx, api.UserConfig{Name: "root", Role: api.AdminRole}))
		const minutes, each = 5, 1000
		for minute := range minutes {
			for i := range each {
				host := max(0, minute*(i-each/2)) // one that insists, and then ever more others
				if _, err := r.broker.Login(r.ctx, auth.Credentials{Token: "flt_s3cret", Door: "http", Remote: fmt.Sprintf("10.0.%d.%d:%d", host/256, host%256, i)}); err == nil {
					t.Fatal("a wrong token has logged in")
				}
			}
			time.Sleep(time.Minute)
		}
		time.Sleep(2 * time.Minute)
		events, sum := r.trail(api.AuditOptions{Action: "login.refuse"}), 0
		for _, e := range events {
			sum += e.Count
		}
		if sum != minutes*each || len(events) > 200+11*(minutes+1) || events[0].Remote != "10.0.0.0" || strings.Contains(fmt.Sprint(events), "s3cret") {
			t.Errorf("%d events count %d refusals, and the first is %+v", len(events), sum, events[0])
		}
	})
}

func TestFormat1TakesChangesWithoutEvents(t *testing.T) {
	r := newRig(t, must(broker.Open(broker.Options{Memory: true, Format: format.V1, Audit: &api.AuditConfig{}})))
	r.createQueue("jobs", api.QueueConfig{})
	if events := r.trail(api.AuditOptions{}); len(events) > 0 {
		t.Errorf("the trail has %+v", events)
	}
}

func TestATokenExpiresWithAllThatItHasOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := auditedRig(t)
		ok(r.Accounts().CreateUsers(r.ctx, api.UserConfig{Name: "root", Role: api.AdminRole}))
		r.createQueue("orders", api.QueueConfig{})
		login := auth.Credentials{Token: must(r.Accounts().IssueToken(r.ctx, "root", api.TokenOptions{ExpiresIn: time.Hour})).Secret}
		began, g := time.Now(), r.broker.Guard(must(r.broker.Login(r.ctx, login)), "")
		live := must(g.Subscribe(r.ctx, api.SubscribeConfig{Filters: []string{"#"}}))
		defer live.Close()
		_, pulled := must(g.Queue(r.ctx, "orders")).Pull(r.ctx, api.PullOptions{Wait: 2 * time.Hour})
		for _, err := range []error{pulled, errorOf(live.Next(r.ctx)), errorOf(g.Namespaces(r.ctx)), errorOf(r.broker.Login(r.ctx, login))} {
			if !errors.Is(err, api.ErrUnauthenticated) || !strings.Contains(err.Error(), "expired") || time.Since(began) != time.Hour {
				t.Errorf("after %v: %v", time.Since(began), err)
			}
		}
		for range 150 { // those that have expired take no room
			must(r.Accounts().IssueToken(r.ctx, "root", api.TokenOptions{ExpiresIn: time.Second}))
			time.Sleep(time.Second)
		}
	})
}

func TestCrashKeepsAChangeAndItsEventTogether(t *testing.T) {
	for step, finished := 1, false; !finished; step++ {
		synctest.Test(t, func(t *testing.T) {
			m := newHost(t, broker.Options{Audit: &api.AuditConfig{}})
			r := m.open()
			m.disk.CutAfter(step)
			names := []string{"a", "b", "c"}
			for _, name := range names {
				_, _ = r.CreateQueue(r.ctx, name, api.QueueConfig{}) // the restart tells
			}
			pass(time.Minute)
			finished = m.disk.Step() == nil

			r = m.crash(r, (*disk.Sim).Reboot)
			made := slices.DeleteFunc(names, func(name string) bool { return errorOf(r.Queue(r.ctx, name)) != nil })
			var recorded []string
			for _, e := range r.trail(api.AuditOptions{}) {
				recorded = append(recorded, e.Name)
			}
			if !slices.Equal(made, recorded) || (finished && len(made) != 3) {
				t.Fatalf("after a crash at step %d the queues are %v, and the trail has %v", step, made, recorded)
			}
		})
	}
}
