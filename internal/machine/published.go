package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Published is what has become of the messages of one operation.
type Published struct {
	// Results has one for each message. The repeat of an [AppendOp] has only the first.
	Results []api.PublishResult
	// Refusal is why the messages were not published together, if they were not. Refusals then has
	// each one's own, or nil.
	Refusal  error
	Refusals []error
	// Posted are those that other slices are to publish. Their results say only that they are stored.
	Posted []Posted

	publication publication
	singles     []*Published // those that were published one at a time
}

// Broadcast exports the messages that subscriptions should get, into the records that add returns.
func (p *Published) Broadcast(add func(place int, priority uint8) *api.Record) {
	for place, single := range p.singles {
		if single != nil {
			single.Broadcast(func(_ int, priority uint8) *api.Record { return add(place, priority) })
		}
	}
	for place, slot := range p.publication.slots {
		if slot.skipped || slot.direct {
			continue
		}
		block := p.publication.parts[slot.part].Block
		r, result := add(place, block.Priority(int(slot.index))), &p.Results[place]
		block.Export(int(slot.index), record.Source{}, r)
		r.ID, r.Partition, r.Offset = result.ID, result.Partition, result.Offset
	}
}

// UnstoredResults returns those of messages that nothing has kept.
func UnstoredResults(count int) []api.PublishResult {
	results := make([]api.PublishResult, count)
	for i := range results {
		results[i].Partition, results[i].Offset = -1, -1
	}
	return results
}

// MessagesOf returns the publish that an operation is or carries, or nil.
func MessagesOf(op Op) *PublishOp {
	if carrier, ok := op.(interface{ messages() *PublishOp }); ok {
		return carrier.messages()
	}
	return nil
}

func (op *PublishOp) messages() *PublishOp { return op }
func (op *SettleOp) messages() *PublishOp  { return op.Publish }
func (op *WillOp) messages() *PublishOp    { return op.Publish }
