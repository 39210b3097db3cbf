package broker_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
)

func TestDedupIDsOfFormat1StopAResendAfterTheUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{Format: format.V1})
		r := m.open()
		r.createQueue("orders", api.QueueConfig{})
		stored, unstored := api.Message{Topic: "orders", DedupID: "a"}, api.Message{Topic: "other", DedupID: "b"}
		first := must(r.PublishBatch(r.ctx, []api.Message{stored, unstored, unstored, {Topic: "other", DedupID: "a"}}))
		if !first[2].Duplicate || !first[3].Duplicate {
			t.Fatalf("format 1 has changed its meaning: %+v", first)
		}
		m.options.Format = 0
		r = m.crash(r, (*disk.Sim).Restart)
		must(r.CreateTopic(r.ctx, "other", api.TopicConfig{}))
		again := must(r.PublishBatch(r.ctx, []api.Message{stored, unstored}))
		if !again[0].Duplicate || again[0].ID != first[0].ID || again[1].Duplicate || !again[1].Stored {
			t.Fatalf("got %+v", again)
		}
	})
}

func TestGroupOfFormat1MissesOnlyWhatIsKnownToBeItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newHost(t, broker.Options{Format: format.V1})
		r := m.open()
		must(r.CreateTopic(r.ctx, "orders", api.TopicConfig{Partitions: 2, Retention: time.Minute}))
		options := api.JoinOptions{Topics: []string{"orders"}}
		member := must(r.Group("g").Join(r.ctx, options))
		ok(r.publishBatch(0, 6, 0))
		ok(r.Group("g").Commit(r.ctx, member.MemberID, member.Generation, api.Offsets{"orders": {0: 1}}))
		pass(3 * time.Minute)
		before := must(r.Group("g").Info(r.ctx)).Missed

		m.options.Format = 0
		r = m.crash(r, (*disk.Sim).Restart)
		after := must(r.Group("g").Info(r.ctx)).Missed
		ok(r.publishBatch(6, 10, 0))
		options.FromLatest = true
		must(r.Group("g").Join(r.ctx, options))
		pass(3 * time.Minute)
		r.want("missed", []int{int(before), int(after), int(must(r.Group("g").Info(r.ctx)).Missed)}, []int{2, 2, 6})
	})
}
