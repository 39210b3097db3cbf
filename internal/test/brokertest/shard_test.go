package brokertest

import (
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

var ownShard = api.Placement{Shards: 1}

// eachWithShards leaves out the pair of replicas, which has only shard 0.
func eachWithShards(t *testing.T, options broker.Options, test func(b *rig)) {
	run(t, []target{disk, killed, networkOnDisk}, options, test)
}

func (b *rig) wantNamespaces(want string) {
	b.t.Helper()
	b.want("namespaces", strings.Join(must(b.Namespaces(ctx)), " "), want)
}

// as returns the broker for a new user of a role.
func (b *rig) as(user, role string) api.Broker {
	check(b.Accounts().CreateUsers(ctx, api.UserConfig{Name: user, Role: role}))
	token := must(b.Accounts().CreateToken(ctx, user, "")).Secret
	if !b.target.network {
		return b.core.Guard(must(b.core.Login(ctx, auth.Credentials{Token: token})), "").Namespace("")
	}
	return must(client.Dial(ctx, "pipe:9001", client.Dialer(b.pipes.dial), client.Token(token)))
}

func TestANamespaceIsCreatedDescribedAndDeleted(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		check(b.CreateNamespace(ctx, "plain", api.Placement{}))
		check(b.CreateNamespace(ctx, "own", ownShard))
		check(b.CreateNamespace(ctx, "five", api.Placement{Replicas: 5}))
		must(b.Namespace("own").CreateQueue(ctx, "q", api.QueueConfig{}))
		must(b.Namespace("own").Publish(ctx, api.Message{Queue: "q", Value: []byte("a")}))
		b.restart(0)
		b.wantNamespaces("default five own plain")
		for _, want := range []api.NamespaceInfo{
			{Name: "plain", ShardIDs: []int{0}},
			{Name: "own", Placement: api.Placement{Shards: 1, Replicas: 3}, ShardIDs: []int{1}},
			{Name: "five", Placement: api.Placement{Shards: 1, Replicas: 5}, ShardIDs: []int{2}},
		} {
			b.want("info", must(b.NamespaceInfo(ctx, want.Name)), want)
			b.refused(b.CreateNamespace(ctx, want.Name, api.Placement{}), api.ErrExists)
			b.refused(b.CreateNamespace(ctx, want.Name, ownShard), api.ErrExists, "its shards are fixed")
		}
		b.want("pulled", delivered(must(must(b.Namespace("own").Queue(ctx, "q")).Pull(ctx, api.PullOptions{}))), "a")

		check(b.Namespace("own").DeleteNamespace(ctx, "own"))
		b.refused(errorOf(b.NamespaceInfo(ctx, "own")), api.ErrNotFound)
		b.refused(b.DeleteNamespace(ctx, "own"), api.ErrNotFound)
		b.refused(errorOf(b.Namespace("own").Queue(ctx, "q")), api.ErrNotFound)
		must(b.Namespace("own").CreateQueue(ctx, "q", api.QueueConfig{}))
		b.want("the shard of its next write", must(b.NamespaceInfo(ctx, "own")).ShardIDs, []int{0})
	})
}

func TestABadNamespaceOrPlacementCreatesNothing(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		for _, where := range []api.Placement{{Shards: -1}, {Shards: 1 << 20}, {Replicas: -1}, {Shards: 1, Replicas: 8}} {
			b.refused(b.CreateNamespace(ctx, "n", where), api.ErrInvalid, "cannot be")
		}
		for _, where := range []api.Placement{{}, ownShard} {
			b.refused(b.CreateNamespace(ctx, "", where), api.ErrInvalid)
			b.refused(b.CreateNamespace(ctx, "a/../b", where), api.ErrInvalid)
			b.refused(b.CreateNamespace(ctx, strings.Repeat("n", 5000), where), api.ErrTooLarge)
			b.refused(b.CreateNamespace(ctx, api.SystemNamespace, where), api.ErrForbidden)
		}
		b.refused(errorOf(b.NamespaceInfo(ctx, "a/b")), api.ErrInvalid)
		b.queue("q", api.QueueConfig{})
		b.refused(b.CreateNamespace(ctx, api.DefaultNamespace, ownShard), api.ErrExists, "only while it is empty")
		b.wantNamespaces("default")
	})
}

func TestTheLimitOnNamespacesCountsThoseOfAllShards(t *testing.T) {
	eachWithShards(t, broker.Options{Limits: api.Limits{Namespaces: 2}, Audit: &api.AuditConfig{}}, func(b *rig) {
		check(b.CreateNamespace(ctx, "own", ownShard))
		must(b.Namespace("own").CreateQueue(ctx, "q", api.QueueConfig{}))
		b.refused(b.CreateNamespace(ctx, "third", ownShard), api.ErrTooLarge, "limit of 2")
		b.refused(b.CreateNamespace(ctx, "third", api.Placement{}), api.ErrTooLarge)
		b.refused(errorOf(b.Namespace("third").CreateQueue(ctx, "q", api.QueueConfig{})), api.ErrTooLarge)
		check(b.CreateNamespace(ctx, api.DefaultNamespace, ownShard))
		b.restart(0)
		check(b.DeleteNamespace(ctx, "own"))
		check(b.CreateNamespace(ctx, "third", ownShard))
		b.wantNamespaces("default third")
	})
}

func TestAHandleFollowsItsNamespaceIntoAShardAndWhatWaitsIsTold(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		n := b.Namespace("late")
		group, schedules := n.Group("g"), n.Schedules()
		early := must(n.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"t"}}))
		defer early.Close()
		check(b.CreateNamespace(ctx, "late", ownShard))
		pass(10 * time.Second)

		q := must(n.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
		must(n.CreateTopic(ctx, "t", api.TopicConfig{}))
		heard := must(n.Publish(ctx, api.Message{Topic: "t", Value: []byte("a")})).Subscribers
		if heard == 0 { // a network client subscribes again by itself
			b.refused(errorOf(early.Next(ctx)), api.ErrUnavailable, "now kept by shard 1")
		}
		b.want("pulled", delivered(must(q.Pull(ctx, api.PullOptions{}))), "a")
		must(schedules.Set(ctx, "s", api.ScheduleConfig{Cron: "@yearly", Message: api.Message{Topic: "t"}}))
		b.refused(errorOf(group.Info(ctx)), api.ErrNotFound)

		waiting := later(func() ([]api.Delivery, error) { return q.Pull(ctx, api.PullOptions{Wait: time.Minute}) })
		check(b.DeleteNamespace(ctx, "late"))
		b.want("the pull has failed", errorOf(waiting()) != nil, true)
		b.wantNamespaces("default")
	})
}

func TestAccountsApplyAtOnceInEveryShard(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		check(b.CreateNamespace(ctx, "own", ownShard))
		check(b.CreateNamespace(ctx, "other", ownShard))
		must(b.Namespace("own").CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"secret"}}))
		if b.target.network { // whose client needs a login once there are users
			defer b.Broker.Close()
			b.Broker = b.core.Namespace("")
		}
		admin := b.as("root", api.AdminRole)
		defer admin.Close()
		accounts := admin.Namespace("own").Accounts()
		role := api.RoleConfig{Namespaces: []string{"own"}, Queues: []string{"q"}, Publish: api.Rule{Except: []string{"t"}}, Subscribe: api.Rule{Except: []string{"t"}}}
		check(accounts.SetRole(ctx, "tenant", role))
		user := b.as("ana", "tenant")
		defer user.Close()
		own := user.Namespace("own")

		must(own.Publish(ctx, api.Message{Topic: "t"}))
		b.want("its shard", must(user.NamespaceInfo(ctx, "own")).ShardIDs, []int{1})
		b.want("its namespaces", must(user.Namespaces(ctx)), []string{"own"})
		b.refused(errorOf(user.Namespace("other").Publish(ctx, api.Message{Topic: "t"})), api.ErrForbidden)
		b.refused(errorOf(user.NamespaceInfo(ctx, "other")), api.ErrForbidden)
		b.refused(own.CreateNamespace(ctx, "new", ownShard), api.ErrForbidden, "only an admin")
		b.refused(own.DeleteNamespace(ctx, "own"), api.ErrForbidden, "only an admin")
		query := api.AccessQuery{Namespace: "own", Checks: []api.AccessCheck{{Action: api.ActionConsume, Name: "q"}}}
		b.mentions(must(user.Accounts().CheckAccess(ctx, query)).Results[0].Reason, "has filters")
		query.Role = "tenant"
		b.mentions(must(accounts.CheckAccess(ctx, query)).Results[0].Reason, "has filters")

		listening := must(own.Subscribe(ctx, api.SubscribeConfig{Filters: []string{"t"}}))
		defer listening.Close()
		role.Publish, role.Subscribe = api.Rule{}, api.Rule{}
		check(accounts.SetRole(ctx, "tenant", role))
		b.refused(errorOf(own.Publish(ctx, api.Message{Topic: "t"})), api.ErrForbidden)
		b.refused(errorOf(listening.Next(ctx)), api.ErrForbidden)
		check(accounts.DeleteUser(ctx, "ana"))
		pass(time.Second)
		b.refused(errorOf(own.Queues(ctx, api.Page{})), api.ErrUnauthenticated)
	})
}

func TestTheAuditTrailHasTheChangesOfEveryShard(t *testing.T) {
	eachWithShards(t, broker.Options{Audit: &api.AuditConfig{}}, func(b *rig) {
		check(b.CreateNamespace(ctx, "own", ownShard))
		b.refused(b.CreateNamespace(ctx, "own", ownShard), api.ErrExists)
		must(b.Namespace("own").CreateQueue(ctx, "q", api.QueueConfig{}))
		b.restart(0)
		pass(time.Minute)
		check(b.Cluster().SetReplicas(ctx, 1, 5))
		check(b.Namespace("own").DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		check(b.DeleteNamespace(ctx, "own"))
		b.want("events", b.audited(api.AuditOptions{}), "namespace.create own/own, queue.create own/q, shard.set /1, queue.delete own/q, namespace.delete own/own")
	})
}

// inShard moves all of oneOfEach into its namespace, and gives that a shard.
func inShard(owner string) api.Definitions {
	d := oneOfEach(owner)
	d.Namespaces[0].Placement = ownShard
	d.Queues[0].Namespace, d.Topics[0].Namespace, d.Exchanges[0].Namespace, d.Schedules[0].Namespace, d.Schemas[0].Namespace = "n", "n", "n", "n", "n"
	return d
}

func TestDefinitionsCreateAShardAndChangeOnlyItsReplicas(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		d := inShard("shop")
		planned := must(b.Declarations().Apply(ctx, d, api.ApplyOptions{DryRun: true})).Changes
		b.wantNamespaces("default")
		b.apply(d, api.ApplyOptions{}, planned...)
		b.restart(0)
		b.apply(d, api.ApplyOptions{})
		exported := must(b.Namespace("n").Declarations().Export(ctx, api.ExportOptions{}))
		b.want("exported", exported.Namespaces[0].Shards, 1)
		b.apply(exported, api.ApplyOptions{})

		d.Namespaces[0].Replicas = 5
		b.mentions(must(b.Declarations().Apply(ctx, d, api.ApplyOptions{})).Changes[0], "replicas", "5")
		d.Namespaces[0].Placement = api.Placement{}
		b.apply(d, api.ApplyOptions{})
		b.want("placement", must(b.NamespaceInfo(ctx, "n")).Placement, api.Placement{Shards: 1, Replicas: 5})

		check(b.CreateNamespace(ctx, "plain", api.Placement{}))
		d.Namespaces = append(d.Namespaces, api.NamespaceDefinition{Name: "plain", NamespaceConfig: api.NamespaceConfig{Placement: ownShard}})
		b.refused(errorOf(b.Declarations().Apply(ctx, d, api.ApplyOptions{DryRun: true})), api.ErrInvalid, "its shards are fixed")
	})
}

func TestApplyPrunesInAShardOnlyWhatItHasMade(t *testing.T) {
	eachWithShards(t, broker.Options{}, func(b *rig) {
		prune := func(options api.ApplyOptions) api.Plan {
			options.Prune = true
			return must(b.Declarations().Apply(ctx, api.Definitions{Owner: "shop"}, options))
		}
		deletions := func() int {
			return strings.Count(strings.Join(prune(api.ApplyOptions{DryRun: true}).Changes, "\n"), "is deleted")
		}
		must(b.Declarations().Apply(ctx, inShard("shop"), api.ApplyOptions{}))
		b.restart(0)
		b.want("its own", deletions(), 7)
		check(b.Namespace("n").DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		must(b.Namespace("n").CreateTopic(ctx, "t", api.TopicConfig{}))
		b.want("without another's topic, and so without the namespace", deletions(), 5)

		check(b.Namespace("n").DeleteTopic(ctx, "t", api.DeleteTopicOptions{}))
		var confirmed api.ApplyOptions
		for _, loss := range prune(api.ApplyOptions{DryRun: true}).Losses {
			confirmed.ConfirmDiscard = append(confirmed.ConfirmDiscard, loss.ID)
		}
		prune(confirmed)
		b.wantNamespaces("default")

		must(b.Declarations().Apply(ctx, inShard("shop"), api.ApplyOptions{}))
		check(b.DeleteNamespace(ctx, "n"))
		must(b.Declarations().Apply(ctx, inShard(""), api.ApplyOptions{}))
		b.want("in a later shard of the same name", deletions(), 0)
	})
}
