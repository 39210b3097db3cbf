package machine

import (
	"errors"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// The limits on the fan-out of one publish, which bound the time and the memory that apply gives
// it. Apply depends on them, so only a new format can change them.
const (
	// MaxComparisons counts each message once for each distinct filter that matches its topic, and the steps of selectors.
	MaxComparisons = 1 << 25
	// MaxReferences counts the runs that queues are given, and the messages of their selections.
	MaxReferences = 1 << 22
)

var (
	errTooManyComparisons = api.ErrTooLarge.Withf(
		"the publish would compare its messages with filters and selectors more than %d times, which is the limit on fan-out: split it into smaller batches", MaxComparisons)
	errTooManyReferences = api.ErrTooLarge.Withf(
		"the publish would add more than %d references to queues, which is the limit on fan-out: split it into smaller batches", MaxReferences)
)

// Visits is the most queues that so many messages could reach, were each published alone.
func (n Namespace) Visits(messages int) int {
	return messages * (n.state.routes.Reach() + n.state.exchanges().reach() + 1)
}

// MayPassFanoutLimit reports whether a publish of so many visits needs a [Catalog.CheckFanout].
func MayPassFanoutLimit(visits int) bool {
	const mostForEach = 3 // references
	return mostForEach*visits > MaxReferences
}

// CheckSplit refuses an operation that, if it is refused as a whole, would be applied a message at a
// time and pass the limit that way. Its door then proposes the messages one by one.
func CheckSplit(op Op, visits int) error {
	switch op.(type) {
	case *PublishEachOp, *PipelineOp, *ReceiveOp:
		if visits > MaxReferences {
			return errTooManyReferences
		}
	}
	return nil
}

var trialFanouts = sync.Pool{New: func() any { return new(fanout) }}

// CheckFanout refuses a publish that would pass a limit on fan-out if it were applied now, so that
// it need not be journalled. Apply checks again, since queues may be added meanwhile.
// The check ends with [ErrStale] as soon as wanted reports that a change waits for the catalog.
func (c Catalog) CheckFanout(op *PublishOp, now record.Time, wanted func() bool) error {
	trial := &Published{publication: publication{PublishOp: op}}
	if err := trial.publication.open(c); err != nil {
		return err
	}
	f := trialFanouts.Get().(*fanout)
	defer trialFanouts.Put(f)
	defer f.reset()
	f.givesWay = wanted
	if err := f.plan(c.m.namespace(op.Namespace.Name), []*Published{trial}, now, orderOf); errors.Is(err, api.ErrTooLarge) || IsStale(err) {
		return err
	}
	return nil // other refusals are for apply, which knows the duplicates
}
