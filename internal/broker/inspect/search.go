package inspect

import (
	"cmp"
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/rules/selector"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// searchStep is how many messages a search lists at a time.
const searchStep = 4096

// Where picks messages of a queue by a selector, if there is one.
type Where struct {
	Condition *selector.Condition
	// ErrorGroup, unless empty, is that of the failed messages to pick.
	ErrorGroup string
	// Sees reports whether the caller may read a message. No other is tested, since the outcome would tell what it holds.
	// Without it, a search reads no message, and what it finds has no block.
	Sees func(*record.Record) bool
}

// Narrows reports whether the caller has asked for only some messages.
func (w Where) Narrows() bool { return w.Condition != nil || w.ErrorGroup != "" }

// admits judges what the queue knows of an entry, which takes no read.
func (w Where) admits(e *queue.Entry) bool {
	return w.ErrorGroup == "" || (e.Standing().State == api.StateFailed && errorGroupOf(e.History.LastError()) == w.ErrorGroup)
}

// picks also returns the [selector.Message.Effort]. A message without a block cannot be read, and meets no condition.
func (w Where) picks(block *record.Block, i int) (picked bool, effort int) {
	var r record.Record
	if block != nil {
		block.Record(i, &r)
	}
	m := machine.Selectable(&r)
	picked = w.Sees(&r) && (w.Condition == nil || (block != nil && w.Condition.Selects(&m)))
	return picked, m.Effort()
}

// Found is a message that a search has picked: number Place of its entry, and record Index of its block.
type Found struct {
	Entry *queue.Entry
	Place int
	Block *record.Block
	Index int
}

// Search takes a sweep one step further without acting, and returns how many messages it has passed. With no lock held, it
// reads those that the sweep selects, and gives take the ones that where picks. One that is damaged is never picked.
func (in *Inspector) Search(ctx context.Context, name machine.QueueName, id queue.ID, s *queue.Sweep, where Where, take func(Found) error) (passed int32, err error) {
	var entries []queue.Entry
	var replaced bool
	err = in.viewQueue(ctx, name, func(_ shard.View, q machine.QueueView) {
		entries, passed = q.List(s, searchStep)
		replaced = q.ID() != id
	})
	if replaced {
		return 0, machine.NoQueue(name.Name)
	}
	reader := in.shard.Reader()
	for i := range entries {
		if !where.admits(&entries[i]) {
			continue
		}
		for f := (Found{Entry: &entries[i]}); f.Place < int(f.Entry.Count) && err == nil; f.Place++ {
			err = cmp.Or(where.offer(reader, f, take), ctx.Err())
		}
	}
	return passed, err
}

func (w Where) offer(reader *shard.Reader, f Found, take func(Found) error) (err error) {
	if w.Sees == nil {
		return take(f)
	}
	f.Block, f.Index, err = reader.Find(f.Entry.Ref(f.Place))
	if errors.Is(err, log.ErrGone) || shard.IsUnreadable(err) {
		return nil
	} else if err != nil {
		return err
	}
	if picked, _ := w.picks(f.Block, f.Index); picked {
		return take(f)
	}
	return nil
}
