package brokertest

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestQueueHasTheDocumentedDefaults(t *testing.T) {
	each(t, func(b *rig) {
		b.want("settings", b.queue("q", api.QueueConfig{}).info().Config, api.QueueConfig{
			Filters: []string{"q"}, Syntax: api.SyntaxAuto,
			Kind: api.KindQueue, Access: api.AccessShared, Order: api.OrderNone, OnFailure: api.OnFailureBlock,
			Lease: 30 * time.Second, Grace: 30 * time.Second, MaxAttempts: 5,
			Backoff:  api.Backoff{Initial: time.Second, Max: 5 * time.Minute},
			MaxBytes: 10 << 30, Overflow: api.OverflowReject, KeepCompleted: 1000,
		})
	})
}

func TestBrokersDefaultsFillWhatIsLeftOut(t *testing.T) {
	options := broker.Options{QueueDefaults: api.QueueConfig{Lease: time.Minute, MaxAttempts: 9}, TopicDefaults: api.TopicConfig{Partitions: 7}}
	run(t, targets, options, func(b *rig) {
		config := b.queue("q", api.QueueConfig{MaxAttempts: 2}).info().Config
		b.want("settings", fmt.Sprint(config.Lease, config.Grace, config.MaxAttempts), "1m0s 30s 2")
		b.needs(evenPartitions)
		b.want("partitions", len(must(b.topic("t", api.TopicConfig{}).Info(ctx)).Partitions), 7)
	})
}

func TestNoneTurnsOffALimitOfTheBrokers(t *testing.T) {
	options := broker.Options{QueueDefaults: api.QueueConfig{MaxActive: 1, MaxMessages: 2, TTL: time.Hour, ExpiresAfter: time.Hour}}
	run(t, targets, options, func(b *rig) {
		limits := func(q api.Queue) string {
			c := must(q.Info(ctx)).Config
			return fmt.Sprint(c.MaxActive, c.MaxMessages, c.TTL, c.ExpiresAfter)
		}
		off := api.QueueConfig{MaxActive: api.None, MaxMessages: api.None, TTL: api.None, ExpiresAfter: api.None}
		created, altered := must(b.CreateQueue(ctx, "created", off)), must(b.CreateQueue(ctx, "altered", api.QueueConfig{}))
		b.want("by default", limits(altered), "1 2 1h0m0s 1h0m0s")
		b.want("turning off", altered.Alter(ctx, func(c *api.QueueConfig) error { *c = off; return nil }), error(nil))
		for _, q := range []api.Queue{created, altered} {
			b.want("another change", q.Alter(ctx, func(c *api.QueueConfig) error { c.Lease = time.Minute; return nil }), error(nil))
			b.want(q.Name(), limits(q), "0 0 0s 0s")
		}
	})
}

func TestEnsureQueueNeverReconfigures(t *testing.T) {
	each(t, func(b *rig) {
		config := api.QueueConfig{Filters: []string{"t"}, Lease: time.Minute}
		b.refused(errorOf(b.Queue(ctx, "q")), api.ErrNotFound, `"q"`)
		must(b.EnsureQueue(ctx, "q", config))
		q := must(b.EnsureQueue(ctx, "q", config))
		b.refused(errorOf(b.CreateQueue(ctx, "q", config)), api.ErrExists, `"q"`)
		config.Lease = time.Hour
		b.refused(errorOf(b.EnsureQueue(ctx, "q", config)), api.ErrConfigMismatch, "lease")
		b.want("lease", must(q.Info(ctx)).Config.Lease, time.Minute)
	})
}

func TestEnsureComparesOnlyWhatIsGiven(t *testing.T) {
	each(t, func(b *rig) {
		b.queue("q", api.QueueConfig{
			MatchHeaders: api.HeaderMatch{"k": {"v"}}, Order: api.OrderKey, OnFailure: api.OnFailureSkip,
			Lease: time.Hour, TTL: time.Hour, Backoff: api.Backoff{Initial: time.Minute, Max: time.Hour},
		})
		for _, given := range []api.QueueConfig{{}, {Filters: []string{"q"}}, {Order: api.OrderKey, MaxMessages: api.None}, {Backoff: api.Backoff{Max: time.Hour}}} {
			must(b.EnsureQueue(ctx, "q", given))
		}
		for name, given := range map[string]api.QueueConfig{
			"filters": {Filters: []string{"other"}}, "ttl": {TTL: api.None}, "lease": {Lease: 30 * time.Second}, "order": {Order: api.OrderNone},
		} {
			b.refused(errorOf(b.EnsureQueue(ctx, "q", given)), api.ErrConfigMismatch, "differs in "+name+":")
		}
		b.topic("t", api.TopicConfig{Partitions: 6, Retention: api.None})
		must(b.EnsureTopic(ctx, "t", api.TopicConfig{}))
		must(b.EnsureTopic(ctx, "t", api.TopicConfig{Partitions: 6}))
		b.refused(errorOf(b.EnsureTopic(ctx, "t", api.TopicConfig{Retention: time.Hour})), api.ErrConfigMismatch, "differs in retention:")
	})
}

func TestChangingFiltersKeepsTheBacklog(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Filters: []string{"old"}})
		b.send("old", "a")
		check(q.alter(func(c *api.QueueConfig) { c.Filters = []string{"new"} }))
		b.send("old", "b")
		b.send("new", "c")
		b.refused(q.alter(func(c *api.QueueConfig) { c.Order = api.OrderKey }), api.ErrInvalid, "order")
		q.takeAll("a c")
	})
}

func TestConcurrentAltersAllTakeEffect(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		var alters sync.WaitGroup
		for _, filter := range numbers(8) {
			alters.Go(func() {
				if err := q.alter(func(c *api.QueueConfig) { c.Filters = append(c.Filters, filter) }); err != nil {
					b.t.Error(err)
				}
			})
		}
		alters.Wait()
		b.want("filters", len(q.info().Config.Filters), 9)
		own := errors.New("changed my mind")
		b.want("the change's own error", errors.Is(q.Alter(ctx, func(*api.QueueConfig) error { return own }), own), true)
	})
}

func TestIfEmptySparesWhatHasMessages(t *testing.T) {
	each(t, func(b *rig) {
		b.topic("t", api.TopicConfig{})
		b.topic("empty", api.TopicConfig{})
		q := b.queue("q", api.QueueConfig{Filters: []string{"t"}})
		b.send("t", "a")
		leased := q.take("a")
		b.refused(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{IfEmpty: true}), api.ErrNotEmpty)
		b.refused(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{IfEmpty: true, Force: true}), api.ErrNotEmpty)
		q.complete(leased...)
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{IfEmpty: true}))
		b.refused(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{AtMost: new(int64(0))}), api.ErrNotEmpty, "at_most is 0")
		b.refused(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{AtMost: new(int64(-1))}), api.ErrInvalid, "at_most")
		check(b.DeleteTopic(ctx, "t", api.DeleteTopicOptions{AtMost: new(int64(1))}))
		check(b.DeleteTopic(ctx, "empty", api.DeleteTopicOptions{IfEmpty: true}))
	})
}

func TestDeletedQueueEndsItsPullsAndComesBackEmpty(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		b.send("q", "a")
		old := q.take("a")
		pull := q.await("x")
		check(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}))
		b.refused(errorOf(pull()), api.ErrNotFound)
		b.refused(b.DeleteQueue(ctx, "q", api.DeleteQueueOptions{}), api.ErrNotFound)
		b.want("stored", b.send("q", "b")[0].Stored, false)

		q = b.queue("q", api.QueueConfig{})
		b.send("q", "c")
		q.takeAll("c")
		b.refused(q.Complete(ctx, old[0].Receipt), api.ErrLeaseLost)
	})
}

func TestListsArePagedByName(t *testing.T) {
	each(t, func(b *rig) {
		for _, name := range []string{"b2", "a", "b1", "c", "b3"} {
			b.queue(name, api.QueueConfig{})
			b.topic(name, api.TopicConfig{Partitions: 1})
			must(b.Group(name).Join(ctx, api.JoinOptions{Topics: []string{name}}))
		}
		for page, want := range map[api.Page]string{
			{}: "a b1 b2 b3 c", {Limit: 2}: "a b1", {Prefix: "b", After: "b1"}: "b2 b3", {After: "c"}: "",
		} {
			var queues []string
			for _, info := range must(b.Queues(ctx, page)) {
				queues = append(queues, info.Name)
			}
			b.want("queues", strings.Join(queues, " "), want)
			b.want("topics", strings.Join(must(b.Topics(ctx, page)), " "), want)
			b.want("groups", strings.Join(must(b.Groups(ctx, page)), " "), want)
		}
	})
}

func TestNamespacesShareNothing(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		other := b.Namespace("other")
		b.refused(errorOf(other.Queue(ctx, "q")), api.ErrNotFound)
		b.want("namespaces", must(b.Namespaces(ctx)), []string{"default"})
		theirs := must(other.CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"q"}}))
		must(other.Publish(ctx, api.Message{Topic: "q"}))
		check(other.Close())
		q.has("")
		b.want("their messages", must(theirs.Info(ctx)).Counts.Pending, int64(1))
		b.want("namespaces", must(b.Namespaces(ctx)), []string{"default", "other"})

		check(b.DeleteNamespace(ctx, "other"))
		b.refused(errorOf(theirs.Info(ctx)), api.ErrNotFound)
		b.want("namespaces", must(b.Namespaces(ctx)), []string{"default"})
	})
}
