package brokertest

import (
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/loss"
)

func TestWideLimitThatOneSliceIsPastIsALoss(t *testing.T) {
	eachWide(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		must(b.PublishBatch(ctx, slices.Repeat([]api.Message{to(1, "q")}, 4)))
		info := q.info()
		b.want("in the second slice", info.Slices[1].Unfinished, int64(4))
		for limit, loses := range map[int64]bool{9: true, 12: false} {
			config := info.Config
			config.MaxMessages, config.Overflow = limit, api.OverflowDropOldest
			b.want("a loss", loss.OfQueue(info, config) != "", loses)
		}
	})
}

func TestWideBatchWithABadMessageIsRefusedWhole(t *testing.T) {
	run(t, bare(wide, wideReplicated), broker.Options{}, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		batch := toEach("q")
		batch[1].Priority = 77
		b.refused(errorOf(b.PublishBatch(ctx, batch)), api.ErrInvalid, "message 2 of 3")
		b.want("pending", q.info().Counts.Pending, int64(0))
	})
}

func TestWideMoveGoesOnPastAFullSlice(t *testing.T) {
	eachWide(t, func(b *rig) {
		from, small := b.queue("from", api.QueueConfig{}), b.queue("small", api.QueueConfig{MaxMessages: width})
		must(b.PublishBatch(ctx, append(toEach("from"), toEach("from")...)))
		moved, err := from.Move(ctx, api.MoveOptions{To: "small", All: true})
		b.refused(err, api.ErrQueueFull, "share")
		b.want("moved", moved, int64(width))
		b.want("arrived", small.info().Counts.Pending, int64(width))
		b.want("status names the share", slices.ContainsFunc(must(b.Status(ctx)).Attention, func(c api.Concern) bool {
			return c.Kind == api.ConcernFull && strings.Contains(c.Detail, "one shard's share")
		}), true)
	})
}

func TestWidePurgeDoesNotBeginWhileASliceIsAway(t *testing.T) {
	inWideCluster(t, func(b *rig) {
		q := b.queue("q", api.QueueConfig{})
		must(b.PublishBatch(ctx, toEach("q")))
		b.cluster.depose(2)
		b.refused(errorOf(q.Purge(ctx, api.PurgeOptions{All: true})), api.ErrUnavailable)
		b.cluster.elect(2)
		b.want("pending", q.info().Counts.Pending, int64(width))
	})
}
