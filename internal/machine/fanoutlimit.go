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

// CheckSplit refuses an operation that, if it is refused as a whole, would be applied a message at a
// time and pass the limit that way. Its door then proposes it in parts.
func CheckSplit(op Op, visits int) error {
	if maySplit(op) && visits > MaxReferences {
		return errTooManyReferences
	}
	return nil
}

func maySplit(op Op) bool {
	switch op.(type) {
	case *PublishEachOp, *PipelineOp, *MergedOp, *ReceiveOp:
		return true
	}
	return false
}

// NeedsTrial reports whether a publish of so many messages and visits needs a [Catalog.TryFanout]: since
// it may pass a limit, or since its queues may share so much work that the visits overstate it by far.
func NeedsTrial(messages, visits int) bool {
	const mostForEach = 3 // references
	const few = 16        // which share their work with their neighbours in an entry, as no trial does
	return mostForEach*visits > MaxReferences || (messages > few && visits > max(4*StepCost, 8*messages))
}

// PublishSteps estimates the [Machine.Steps] of an operation's publish, which has so many visits.
func PublishSteps(op Op, visits int) int {
	p := MessagesOf(op)
	if p == nil {
		return 0
	}
	steps := visits
	if p.Planned > 0 {
		steps = max(p.Planned, visits/64) // a full queue drops messages as it takes them
	}
	if maySplit(op) {
		steps = max(steps, visits/4)
	}
	if p.DedupWindow > 0 || p.Retains {
		steps += keySteps * p.Count
	}
	return steps
}

// keySteps is for a message that is looked up and put in the state store.
const keySteps = 8

var spareFanouts = sync.Pool{New: func() any { return new(fanout) }}

// TryFanout sets a publish's Planned. It refuses one that would pass a limit on fan-out if it were applied
// now, so that it need not be journalled. Apply checks again, since queues may be added meanwhile.
// The trial ends with [ErrStale] as soon as wanted reports that a change waits for the catalog.
func (c Catalog) TryFanout(op *PublishOp, now record.Time, wanted func() bool) error {
	trial := &Published{publication: publication{PublishOp: op}}
	if err := trial.publication.open(c, func(int) {}); err != nil {
		return err
	}
	f := spareFanouts.Get().(*fanout)
	defer spareFanouts.Put(f)
	defer f.reset()
	f.givesWay = wanted
	if err := f.plan(c.m.namespace(op.Namespace.Name), []*Published{trial}, now, orderOf); errors.Is(err, api.ErrTooLarge) || IsStale(err) {
		return err
	}
	op.Planned = op.Count + f.routes.Comparisons/cheapPerStep + MaxReferences - f.references
	return nil // other refusals are for apply, which knows the duplicates
}
