package brokertest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// audited lists the events that the options select, oldest first.
func (b *rig) audited(o api.AuditOptions) string {
	var events []string
	for more := true; more; more = o.Cursor != "" {
		page := must(b.Accounts().Audit(ctx, o))
		for _, e := range page.Events {
			events = append(events, e.Action+" "+e.Namespace+"/"+e.Name)
		}
		o.Cursor = page.NextCursor
	}
	slices.Reverse(events)
	return strings.TrimPrefix(strings.Join(events, ", "), "namespace.create default/default, ") // as a wide target has done
}

func TestTheAuditTrailHasEachChangeOnceAndSurvivesARestart(t *testing.T) {
	run(t, durableTargets, broker.Options{Audit: &api.AuditConfig{}}, func(b *rig) {
		q := b.queue("jobs", api.QueueConfig{})
		b.refused(errorOf(b.CreateQueue(ctx, "jobs", api.QueueConfig{})), api.ErrExists)
		b.send("jobs", "a")
		q.takeAll("a")
		pass(time.Second) // for the events of another shard to reach the trail
		check(b.Namespace("acme").SetQuotas(ctx, api.Quotas{Queues: 1}))
		b.restart(0)
		check(q.Pause(ctx))
		b.apply(queuesOf("shop", "own"), api.ApplyOptions{DryRun: true}, `queue "own" is created`)
		b.apply(queuesOf("shop", "own"), api.ApplyOptions{}, `queue "own" is created`)
		check(b.DeleteNamespace(ctx, "acme"))
		b.want("events", b.audited(api.AuditOptions{Limit: 2}),
			"queue.create default/jobs, namespace.set_quotas acme/acme, queue.pause default/jobs, queue.create default/own, namespace.delete acme/acme")
		b.want("of one action", b.audited(api.AuditOptions{Action: "queue.create"}), "queue.create default/jobs, queue.create default/own")
	})
}

func TestTheAuditTrailCanBeForwardedButNotWritten(t *testing.T) {
	run(t, targets, broker.Options{Audit: &api.AuditConfig{}}, func(b *rig) {
		system := b.Namespace(api.SystemNamespace)
		siem := must(system.CreateQueue(ctx, "siem", api.QueueConfig{Filters: []string{"audit/topic/#"}}))
		b.topic("orders", api.TopicConfig{})
		got := must(siem.Pull(ctx, api.PullOptions{Limit: 10, Wait: time.Second}))
		b.want("forwarded", len(got), 1)
		b.mentions(string(got[0].Value), `"action":"topic.create"`, `"name":"orders"`)

		forged := api.Message{Topic: "audit/forged", Value: []byte("{}")}
		b.refused(errorOf(system.Publish(ctx, forged)), api.ErrForbidden)
		b.refused(errorOf(siem.CompleteAndPublish(ctx, receipts(got), []api.Message{forged})), api.ErrForbidden)
		b.refused(errorOf(system.Schedules().Set(ctx, "s", api.ScheduleConfig{Cron: "@hourly", Message: forged})), api.ErrForbidden)
		b.refused(errorOf(system.CreateQueue(ctx, "q", api.QueueConfig{DeadLetter: api.DeadLetter{Topic: forged.Topic}})), api.ErrForbidden)
		b.refused(system.DeleteTopic(ctx, api.AuditTopic, api.DeleteTopicOptions{}), api.ErrForbidden)
		b.refused(b.DeleteNamespace(ctx, api.SystemNamespace), api.ErrForbidden)
		b.want("events", b.audited(api.AuditOptions{}), "queue.create @system/siem, topic.create default/orders")
	})
}
