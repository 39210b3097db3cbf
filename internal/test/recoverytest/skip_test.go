package recoverytest

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard/repair"
)

// loseJournal leaves a folder with one message, before a journal that is gone.
func loseJournal(dir string) {
	core := open(dir)
	b := core.Namespace("")
	must(must(b.CreateTopic(ctx, "t", api.TopicConfig{Partitions: 1})).Publish(ctx, nil, []byte("before")))
	must(b.Group("g").Reset(ctx, api.ResetOptions{Topics: []string{"t"}, To: api.Earliest}))
	ok(core.Close())
	ok(os.RemoveAll(filepath.Join(dir, "journal")))
}

func TestSkippedOffsetsAreNeitherReadNorCounted(t *testing.T) {
	dir := t.TempDir()
	loseJournal(dir)
	must(repair.Check(ctx, dir, repair.Options{Repair: true}))
	core := open(dir)
	defer core.Close()
	topic := must(core.Namespace("").Topic(ctx, "t"))
	q := must(core.Namespace("").CreateQueue(ctx, "q", api.QueueConfig{Filters: []string{"t"}}))
	for want := int64(1); want <= 2; want++ {
		p, m := must(topic.Info(ctx)).Partitions[0], must(core.Metrics(ctx, 10))
		page := must(topic.Read(ctx, api.ReadOptions{}))
		if p.Latest <= 1<<32 || page.NextOffset != p.Latest {
			t.Errorf("a read stops at %d of %d", page.NextOffset, p.Latest)
		}
		for what, got := range map[string]int64{
			"read": int64(len(page.Messages)), "described": p.Messages, "metered": m.Topics[0].Messages, "appended": m.Topics[0].Appended, "lagging": m.Groups[0].Lag,
			"replayed": must(q.Replay(ctx, api.ReplayOptions{Since: time.Unix(1, 0)})),
		} {
			if got != want {
				t.Errorf("%d messages are %s, not %d", got, what, want)
			}
		}
		must(topic.Publish(ctx, nil, []byte("after")))
	}
}

func TestSkippedOffsetsAreNotMissedWhenRetentionPassesThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		loseJournal(dir)
		must(repair.Check(ctx, dir, repair.Options{Repair: true}))
		core := open(dir)
		defer core.Close()
		time.Sleep(8 * 24 * time.Hour)
		missed, appended := must(core.Namespace("").Group("g").Info(ctx)).Missed, must(core.Metrics(ctx, 10)).Topics[0].Appended
		if missed != 1 || appended != 1 {
			t.Errorf("of one message, %d were appended and %d missed", appended, missed)
		}
	})
}
