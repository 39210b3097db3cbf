package inspect

import (
	"cmp"
	"context"
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// describeBatch is how many queues are described without letting apply in.
const describeBatch = 256

// description is a queue's info, less what takes reading a log.
type description struct {
	api.QueueInfo
	oldest queue.Oldest
}

func describe(v shard.View, q machine.QueueView) description {
	return description{api.QueueInfo{
		Name: q.Name(), Config: setting.Shown(q.Config()), Paused: q.Paused(),
		Consumers: v.Consumers(q.Queue), PinnedBytes: q.Bytes(), Counts: q.Counts(), PushStatus: v.PushStatus(q.Queue),
	}, q.OldestPending()}
}

func (in *Inspector) withAge(d description) api.QueueInfo {
	due := d.oldest.Due
	if d.oldest.Published != nil {
		// A message that has gone meanwhile, or is damaged, has no age to tell.
		if block, _, err := in.shard.Reader().Find(*d.oldest.Published); err == nil {
			due = record.Earliest(due, block.Time)
		}
	}
	if due != 0 {
		d.OldestPendingAge = record.Between(due, in.shard.Now())
	}
	return d.QueueInfo
}

// Queue describes one.
func (in *Inspector) Queue(ctx context.Context, name machine.QueueName) (api.QueueInfo, error) {
	var d description
	err := in.viewQueue(ctx, name, func(v shard.View, q machine.QueueView) { d = describe(v, q) })
	return in.withAge(d), err
}

// Queues describes those on a page.
func (in *Inspector) Queues(ctx context.Context, namespace string, page api.Page) ([]api.QueueInfo, error) {
	var described []description
	err := in.eachQueue(ctx, namespace, page, func(v shard.View, q machine.QueueView) { described = append(described, describe(v, q)) }, func() {})
	infos := make([]api.QueueInfo, len(described))
	for i, d := range described {
		infos[i] = in.withAge(d)
	}
	return infos, err
}

// eachQueue shows read the queues on a page, in order. It holds the machine for one batch
// at a time, and calls between after each.
func (in *Inspector) eachQueue(ctx context.Context, namespace string, page api.Page, read func(shard.View, machine.QueueView), between func()) error {
	for left := cmp.Or(page.Limit, math.MaxInt); left != 0; left -= describeBatch {
		page.Limit = min(left, describeBatch)
		var batch []machine.Queue
		err := in.view(ctx, namespace, func(v shard.View, n machine.Namespace) (err error) {
			batch, err = n.Queues(page)
			for _, q := range batch {
				read(v, v.Of(q))
				page.After = q.Name()
			}
			return err
		})
		between()
		if err != nil || len(batch) < describeBatch {
			return err
		}
	}
	return nil
}
