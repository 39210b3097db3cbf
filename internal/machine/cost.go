package machine

import "github.com/fanlog/fanlog/internal/storage/codec"

// StepCost is that of one step of a long job.
const StepCost = 4096

// Cost estimates the [Machine.Steps] of an operation that may take many, and whose caller waits
// for it before it proposes another. For the rest it is zero.
func Cost(op Op) int {
	const least = 64
	cost := 0
	switch op := op.(type) {
	case *SweepOp, *DeleteNamespaceOp, *DeleteTopicOp:
		cost = StepCost
	case *InjectOp:
		cost = 4 * len(op.Runs)
	case *CreateTopicOp:
		cost = 2 * op.Config.Partitions
	case *AlterTopicOp:
		cost = 2 * (op.To.Partitions - op.From.Partitions)
	case *CreateQueueOp:
		cost = 2 * len(op.Config.Filters)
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

// Growth estimates the bytes that an operation adds to the state, unless it only publishes,
// consumes or deletes.
func Growth(op Op) int {
	const object, partition = 256, 64
	switch op := op.(type) {
	case *CreateQueueOp, *AlterQueueOp, *RegisterSchemaOp, *ConfigureSchemasOp, *SetRoleOp, *SetUsersOp, *CreateTokenOp, *CreateExchangeOp, *InjectOp:
		if alter, ok := op.(*AlterQueueOp); ok && len(alter.To.Filters) <= len(alter.From.Filters) {
			return 0
		}
		return object + len(codec.Encode(nil, op.code))
	case *CreateTopicOp:
		return object + partition*op.Config.Partitions
	case *AlterTopicOp:
		return partition * max(op.To.Partitions-op.From.Partitions, 0)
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

// smallBytes of will or of filters are part of how a device connects in order to consume.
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
