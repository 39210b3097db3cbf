package brokertest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

func TestBadMessageIsRefusedWithItsBatch(t *testing.T) {
	limits := api.Limits{ValueBytes: 100, HeaderBytes: 50, TopicBytes: 40, TopicLevels: 4, RequestBytes: 4000}
	run(t, targets, broker.Options{Limits: limits}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{Filters: []string{"#"}})
		for _, c := range []struct {
			message api.Message
			kind    *api.Error
			word    string
		}{
			{api.Message{}, api.ErrInvalid, "topic"},
			{api.Message{Topic: "a\xff"}, api.ErrInvalid, "UTF-8"},
			{api.Message{Topic: "t", Priority: 10}, api.ErrInvalid, "priority"},
			{api.Message{Topic: "t", Priority: -1}, api.ErrInvalid, "priority"},
			{api.Message{Topic: "t", TTL: -time.Second}, api.ErrInvalid, "ttl"},
			{api.Message{Topic: "t", DeliverAfter: time.Second, DeliverAt: time.Now()}, api.ErrInvalid, "deliver_at"},
			{api.Message{Topic: "t", Partition: new(1)}, api.ErrInvalid, "partition"},
			{api.Message{Topic: "t", Value: make([]byte, 101)}, api.ErrTooLarge, "100"},
			{api.Message{Topic: "t", Key: make([]byte, 101)}, api.ErrTooLarge, "100"},
			{api.Message{Topic: "t", Headers: api.Headers{{Key: "k", Value: strings.Repeat("v", 50)}}}, api.ErrTooLarge, "50"},
			{api.Message{Topic: strings.Repeat("t", 41)}, api.ErrTooLarge, "40"},
			{api.Message{Topic: "a/b/c/d/e"}, api.ErrTooLarge, "4"},
			{api.Message{Topic: "t", DedupID: strings.Repeat("d", 201)}, api.ErrTooLarge, "200"},
		} {
			b.refused(errorOf(b.PublishBatch(ctx, []api.Message{{Topic: "good"}, c.message})), c.kind, c.word)
		}
		atLimit := api.Message{Topic: "t", Value: make([]byte, 100)}
		b.refused(errorOf(b.PublishBatch(ctx, slices.Repeat([]api.Message{atLimit}, 50))), api.ErrTooLarge)
		b.publish(atLimit)
		q.has("pending=1")
	})
}

func TestBadQueueSettingsAreRefusedByName(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		before := q.info().Config
		for words, config := range map[string]api.QueueConfig{
			"a/#/b":            {Filters: []string{"a/#/b"}},
			"syntax glob":      {Syntax: "glob"},
			"access private":   {Access: "private"},
			"order random":     {Order: "random"},
			"overflow spill":   {Overflow: "spill"},
			"lease":            {Lease: -time.Second},
			"max_attempts":     {MaxAttempts: -2},
			"max_active":       {MaxActive: -2},
			"initial max":      {Backoff: api.Backoff{Initial: time.Hour, Max: time.Second}},
			"on_failure order": {OnFailure: api.OnFailureSkip},
			"endpoint filter":  {Kind: api.KindEndpoint, Filters: []string{"a", "b"}},
		} {
			b.refused(errorOf(b.CreateQueue(ctx, "new", config)), api.ErrInvalid, strings.Fields(words)...)
			b.refused(q.alter(func(c *api.QueueConfig) { *c = config }), api.ErrInvalid)
		}
		b.want("queues", len(must(b.Queues(ctx, api.Page{}))), 1)
		b.want("settings", q.info().Config, before)
	})
}

func TestBadTopicsAndNamesAreRefused(t *testing.T) {
	each(t, func(b *rig) {
		for _, name := range []string{"", ".", "..", "a/b", "a b", "a\x00"} {
			b.refused(errorOf(b.CreateTopic(ctx, name, api.TopicConfig{})), api.ErrInvalid, "topic")
			if name != "" {
				b.refused(errorOf(b.Namespace(name).CreateQueue(ctx, "q", api.QueueConfig{})), api.ErrInvalid, "name")
			}
		}
		b.refused(errorOf(b.CreateQueue(ctx, "", api.QueueConfig{})), api.ErrInvalid, "name")
		b.refused(errorOf(b.CreateQueue(ctx, strings.Repeat("q", 201), api.QueueConfig{})), api.ErrTooLarge, "200")
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{Compression: "rar"})), api.ErrInvalid, "rar", "zstd")
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{Partitions: -2})), api.ErrInvalid, "partitions")
		b.refused(errorOf(b.CreateTopic(ctx, "t", api.TopicConfig{Partitions: 1025})), api.ErrTooLarge, "1024")
		b.want("topics", len(must(b.Topics(ctx, api.Page{}))), 0)
		b.want("namespaces", must(b.Namespaces(ctx)), []string{"default"})
	})
}

func TestBadRequestsAreRefused(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		topic := b.topic("t", api.TopicConfig{})
		b.send("q", "a")
		b.refused(errorOf(q.Pull(ctx, api.PullOptions{Limit: -1})), api.ErrInvalid, "limit")
		b.refused(errorOf(q.Pull(ctx, api.PullOptions{Filter: "x"})), api.ErrInvalid, "endpoint")
		b.refused(errorOf(q.Browse(ctx, api.BrowseOptions{State: "done"})), api.ErrInvalid, "done", "completed")
		b.refused(errorOf(q.Browse(ctx, api.BrowseOptions{Cursor: "?"})), api.ErrInvalid, "cursor")
		b.refused(errorOf(q.Replay(ctx, api.ReplayOptions{})), api.ErrInvalid, "since")
		b.refused(errorOf(topic.Read(ctx, api.ReadOptions{Partition: 3})), api.ErrNotFound, "partition")
		b.refused(errorOf(b.Subscribe(ctx, api.SubscribeConfig{})), api.ErrInvalid, "filter")
		b.refused(errorOf(b.Why(ctx, api.WhyQuery{})), api.ErrInvalid)
		b.refused(errorOf(b.Why(ctx, api.WhyQuery{ID: api.ID{1, 2, 3}})), api.ErrNotFound)
		q.has("pending=1")
	})
}
