package shard

import (
	"context"
	"unsafe"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// MessageCost is what a message takes beside its fields, as a struct and once encoded, and headerCost what a header does.
const (
	MessageCost = 1 << 10
	headerCost  = 96
)

// Allowance charges a caller's [budget.Request] for the messages of one answer, before they are added
// to it: for their blocks, which they pin, and for what the door will make of them. While memory is
// short, an answer ends early, and one that would have no message waits for room for its first.
type Allowance struct {
	ctx     context.Context
	request *budget.Request
	// pinned has the last block that was charged for, for each of several partitions.
	pinned [recentBlocks]*record.Block
	// lacked is the cost of the message that was refused, and credit what has been charged ahead.
	lacked, credit int
	started        bool
}

// NewAllowance returns the allowance of the context's request, which has no limit if there is none.
func NewAllowance(ctx context.Context) *Allowance {
	return &Allowance{ctx: ctx, request: budget.From(ctx)}
}

// Take charges for r, which is record i of a block, and for those after it that differ only in key
// and value, up to count in all. It returns how many there is room for.
func (a *Allowance) Take(block *record.Block, source record.Source, i, count int, r *api.Record) (taken int) {
	if a.request == nil {
		return count
	}
	pinned, each := &a.pinned[recentSlot(source)], a.costOfLabels(r)
	for ; taken < count; taken++ {
		key, value := block.KeyValue(i + taken)
		cost := each + a.request.EncodedSize(key) + a.request.EncodedSize(value)
		if *pinned != block {
			cost += block.Footprint()
		}
		if !a.charge(cost) {
			break
		}
		*pinned = block
	}
	return taken
}

// TakeFetched is Take for one message that has come from another node.
func (a *Allowance) TakeFetched(r *api.Record) bool {
	return a.request == nil || a.charge(a.costOfLabels(r)+len(r.Key)+len(r.Value)+a.request.EncodedSize(r.Key)+a.request.EncodedSize(r.Value))
}

// chargeStep is charged at a time, while it can be, so that small messages cost a subtraction each.
const chargeStep = budget.Free / 2

func (a *Allowance) charge(cost int) bool {
	if missing := cost - a.credit; missing > 0 {
		step := max(missing, chargeStep)
		if !a.request.Try(step) {
			a.lacked = cost
			return false
		}
		a.credit += step
	}
	a.credit, a.started = a.credit-cost, true
	return true
}

func (a *Allowance) costOfLabels(r *api.Record) int {
	cost := MessageCost + a.costOfText(r.Topic) + a.costOfText(r.From) + a.costOfText(string(r.Envelope)) +
		a.costOfText(r.ReplyTo) + a.costOfText(r.CorrelationID)
	for _, h := range r.Headers {
		cost += headerCost + a.costOfText(h.Key) + a.costOfText(h.Value)
	}
	return cost
}

func (a *Allowance) costOfText(text string) int {
	if text == "" {
		return 0
	}
	return a.request.EncodedSize(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// Spent reports whether the answer has messages, and must end because the next was refused.
func (a *Allowance) Spent() bool { return a.started && a.lacked > 0 }

// Await follows a Take that was refused. Unless the allowance is spent, it waits for room for that
// message. The caller lets go of the block meanwhile, and then reads it again.
func (a *Allowance) Await() error {
	if a.started {
		return nil
	}
	if err := a.request.NeedToDeliver(a.ctx, a.lacked); err != nil {
		return err
	}
	a.credit, a.lacked = a.credit+a.lacked, 0
	return nil
}

// TakeCopies charges for count messages like r that the door may copy from another answer, and
// reports whether it could. The charge is kept for them if they come one by one after all.
func (a *Allowance) TakeCopies(r *api.Record, count int) bool {
	if a.request == nil {
		return true
	}
	missing := max(count*(a.costOfLabels(r)+a.request.EncodedSize(r.Value))-a.credit, 0)
	if !a.request.Try(missing) {
		return false
	}
	a.credit += missing
	return true
}

// Copied notes that they were copied.
func (a *Allowance) Copied() { a.credit = 0 }

// Expect charges ahead for the structs of so many messages, and returns how many it could: all or none.
func (a *Allowance) Expect(count int) int {
	missing := max(count*MessageCost/2-a.credit, 0)
	if !a.request.Try(missing) {
		return 0
	}
	a.credit += missing
	return count
}
