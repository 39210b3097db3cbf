package machine

import (
	"fmt"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
	"github.com/fanlog/fanlog/internal/base/size"
	"github.com/fanlog/fanlog/internal/machine/queue"
)

// checkRoom refuses the publish if a queue does.
func (f *fanout) checkRoom() error {
	for i := range f.portions {
		p := &f.portions[i]
		for _, q := range p.queues {
			if err := q.checkRoom(p.load); err != nil {
				return err
			}
			f.advance(1)
		}
	}
	return nil
}

func (q *queueState) checkRoom(arriving queue.Load) error {
	if q.Config.Overflow != api.OverflowReject && arriving.Messages > 0 && q.DeadLettersPileUp() {
		return q.errDeadLettersPileUp()
	}
	if arriving.Messages == 0 || q.Config.Overflow != api.OverflowReject || q.Fits(arriving.Messages, arriving.Bytes) {
		return nil
	}
	limit, what := q.Limit(), fmt.Sprintf("queue %q", q.name)
	if limit != (queue.Load{Messages: q.Config.MaxMessages, Bytes: q.Config.MaxBytes}) {
		what = "one shard's share of " + what
	}
	if (limit.Messages > 0 && arriving.Messages > limit.Messages) || (limit.Bytes > 0 && arriving.Bytes > limit.Bytes) {
		return api.ErrQueueFull.Withf("%s is too small for the publish, even when empty: send less at once, or raise its max_messages or max_bytes", what)
	}
	if limit.Messages > 0 && q.Load().Messages+arriving.Messages > limit.Messages {
		return api.ErrQueueFull.Withf("%s is full (%s): consume or purge it, or raise max_messages", what, plural.Count(limit.Messages, "message"))
	}
	return api.ErrQueueFull.Withf("%s is full (%s): consume or purge it, or raise max_bytes", what, size.Text(limit.Bytes))
}

// fate is what the queues would do with a message.
type fate struct {
	kept    bool
	dropper *queueState // one that wants it, if any does
}

func (f *fanout) fates() []fate {
	fates := make([]fate, len(f.messages))
	for i := range f.portions {
		p := &f.portions[i]
		keeps := slices.ContainsFunc(p.queues, func(q *queueState) bool { return q.Keeps(p.load.Messages, p.load.Bytes) })
		for _, s := range f.stretches[p.from:p.to] {
			for _, at := range s.places {
				fates[at] = fate{fates[at].kept || keeps || s.expendable, p.queues[0]}
			}
			f.advance(1 + len(s.places)/cheapPerStep)
		}
	}
	return fates
}

var errUnwanted = api.ErrNotStored.Withf("no queue or created topic wants the message, and require_stored is set: create one first")

// checkRequired refuses the publish if nothing would keep a message that must be stored.
func (op *publication) checkRequired(fates []fate) error {
	for _, place := range op.required {
		slot := op.slots[place]
		if slot.skipped || op.parts[slot.part].topic != nil || fates[slot.routed].kept {
			continue
		}
		if q := fates[slot.routed].dropper; q != nil {
			return InBatch(api.ErrNotStored.Withf("queue %q is full and would drop the message, and require_stored is set: consume or purge it, or raise its limits", q.name), place, op.Count)
		}
		return InBatch(errUnwanted, place, op.Count)
	}
	return nil
}
