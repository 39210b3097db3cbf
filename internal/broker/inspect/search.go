package inspect

import (
	"cmp"
	"context"
	"errors"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// searchStep is how many messages a search lists at a time.
const searchStep = 4096

// Where picks messages of a queue by a selector.
type Where struct {
	Condition *selector.Condition
	// Sees reports whether the caller may read a message. No other is tested, since the outcome would tell what it holds.
	Sees func(*record.Record) bool
}

// picks also returns the [selector.Message.Effort].
func (w Where) picks(block *record.Block, i int) (picked bool, effort int) {
	var r record.Record
	block.Record(i, &r)
	m := machine.Selectable(&r)
	picked = w.Sees(&r) && w.Condition.Selects(&m)
	return picked, m.Effort()
}

// Search takes a sweep one step further without acting, and returns the messages of that step which
// both select. It reads them with no lock held. One that is damaged is never picked.
func (in *Inspector) Search(ctx context.Context, name machine.QueueName, id queue.ID, s *queue.Sweep, where Where) (picked []queue.Ref, err error) {
	var entries []queue.Entry
	var replaced bool
	err = in.viewQueue(ctx, name, func(_ shard.View, q machine.QueueView) {
		entries, replaced = q.List(s, searchStep), q.ID() != id
	})
	if replaced {
		return nil, machine.NoQueue(name.Name)
	}
	reader := in.shard.Reader()
	for _, e := range entries {
		for n := 0; n < int(e.Count) && ctx.Err() == nil; n++ {
			block, i, err := reader.Find(e.Ref(n))
			if errors.Is(err, log.ErrGone) || shard.IsUnreadable(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			if ok, _ := where.picks(block, i); ok {
				picked = append(picked, e.Ref(n))
			}
		}
	}
	return picked, cmp.Or(err, ctx.Err())
}
