package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// StepCost is that of one step of a long job.
const StepCost = 4096

// Cost estimates the [Machine.Steps] of an operation that may take many, and whose caller waits
// for it before it proposes another. For the rest it is zero.
func Cost(op Op) int {
	const least = 64
	cost := 0
	switch op := op.(type) {
	case *SweepOp, *DeleteNamespaceOp, *DeleteTopicOp, *DeleteExchangeOp, *DeleteSchemaOp, *DeleteGroupOp, *RegroupOp, *CompactOp, *AdoptOp, *AlignOp:
		cost = StepCost
	case *DeleteQueueOp, *DropQueueOp: // which do not tell how large the queue is
		cost = StepCost / 2
	case *AcceptOp:
		cost = Cost(op.Definition)
	case *DeclareQueueOp:
		cost = Cost(&op.CreateQueueOp)
	case *ForwardOp:
		cost = 4 * len(op.Claims)
	case *ScheduleOp:
		cost = op.To.bytes() / 64
	case *TransactionOp:
		// Nobody waits for an ack, so a pull's worth must keep its place.
		if settled := CountSettled(op.Settlements); op.Answered || settled > api.MaxPull {
			cost = settled
		}
	case *JoinGroupOp:
		cost = 256 * len(op.Topics)
	case *ResetGroupOp:
		cost = len(op.Offsets)
	case *DeleteOffsetsOp:
		cost = len(op.Sources)
	case *InjectOp:
		cost = 4 * len(op.Runs)
	case *CreateTopicOp:
		cost = 2 * op.Config.Partitions
	case *AlterTopicOp:
		cost = 2 * (op.To.Partitions - op.From.Partitions)
	case *CreateQueueOp:
		return 16 + 2*len(op.Config.Filters) // thousands come at once where each device has its own
	case *AlterQueueOp:
		cost = 2 * (len(op.From.Filters) + len(op.To.Filters))
	case *SubscribeSessionOp:
		cost = 2 * len(op.Changes)
	case *SetUsersOp:
		cost = 4 * len(op.Users)
	}
	if cost < least {
		return 0
	}
	return cost
}

// bindingCost is that of removing a binding.
const bindingCost = 4

// DeletionCost is a [Cost] for those who can look at the queue first.
func (q QueueView) DeletionCost() int {
	return 16 + 2*len(q.state.Filters) + bindingCost*len(q.state.bindings)
}

// bytes is about how many a schedule, which may be nil, has stored.
func (s *Schedule) bytes() (bytes int) {
	if s == nil {
		return 0
	}
	for _, h := range s.Message.Headers {
		bytes += len(h.Key) + len(h.Value)
	}
	return bytes + len(s.Message.Topic) + len(s.Message.Key) + len(s.Message.Value)
}

// Growth estimates the bytes that an operation adds to the state, unless it only publishes,
// consumes or deletes.
func Growth(op Op) int {
	const object, partition = 256, 64
	switch op := op.(type) {
	case *CreateQueueOp, *DeclareQueueOp, *AlterQueueOp, *RegisterSchemaOp, *ConfigureSchemasOp, *SetRoleOp, *SetUsersOp, *CreateTokenOp, *CreateExchangeOp, *InjectOp:
		if alter, ok := op.(*AlterQueueOp); ok && len(alter.To.Filters) <= len(alter.From.Filters) {
			return 0
		}
		return object + len(codec.Encode(nil, op.code))
	case *CreateTopicOp:
		return object + partition*op.Config.Partitions
	case *AlterTopicOp:
		return partition * max(op.To.Partitions-op.From.Partitions, 0)
	case *ScheduleOp:
		if op.To != nil && (op.Version == 0 || op.To.bytes() > smallBytes) {
			return object + op.To.bytes()
		}
	case *BindOp:
		if op.Add {
			return object + len(codec.Encode(nil, op.code))
		}
	case *AmendQueueOp:
		if op.Add {
			return len(op.Filter)
		}
	case *SubscribeSessionOp:
		return op.growth()
	case *ConnectSessionOp:
		if op.Will != nil && len(op.Will.Message.Value) > smallBytes {
			return len(op.Will.Message.Value)
		}
	}
	return 0
}

// smallBytes of will or of filters are part of how a device connects in order to consume. A schedule of that size can always be changed.
const smallBytes = 4 << 10

func (op *SubscribeSessionOp) growth() (bytes int) {
	for _, change := range op.Changes {
		if !change.Remove {
			bytes += 2 * len(change.Filter)
		}
	}
	if bytes <= smallBytes {
		return 0
	}
	return bytes
}
