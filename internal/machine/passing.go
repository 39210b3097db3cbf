package machine

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
)

// LongPublish returns the publish of an operation that a long entry may have, or else nil.
// All of one entry's must be to the same namespace.
func LongPublish(op Op) *PublishOp {
	switch op.(type) {
	case *AuditedOp, *AcceptOp: // which may change more than that
		return nil
	}
	return MessagesOf(op)
}

// scope is what a long entry may change.
type scope struct {
	namespace string
	// clients have their answers remembered by it, in whichever namespace they publish.
	clients map[uint64]bool
	// counts reports that it may create its namespace, or delete a queue. Those are counted across namespaces.
	counts bool
}

func (m *Machine) scopeOf(ops []Op) scope {
	s := scope{namespace: MessagesOf(ops[0]).Namespace.Name, clients: map[uint64]bool{}}
	s.counts = m.namespaces[s.namespace] == nil
	for _, op := range ops {
		_, endsSession := op.(*WillOp)
		s.counts = s.counts || endsSession
		for _, request := range requestsOf(op) {
			if request.ID != 0 {
				s.clients[request.ID] = true
			}
		}
	}
	return s
}

// Namespace is the one that the entry publishes to.
func (l *LongEntry) Namespace() string { return l.scope.namespace }

// Passes reports whether an operation may be applied before the entry has ended. It also returns the
// operation's namespace, if it has just one: a caller's operations there must keep their order.
func (l *LongEntry) Passes(op Op) (namespace string, passes bool) {
	audited, isAudited := op.(*AuditedOp)
	if isAudited {
		op = audited.Op
	}
	namespace, effect := l.m.effectOf(op)
	if isAudited || l.m.namespaces[namespace] == nil {
		effect = max(effect, onCounts)
	}
	switch {
	case effect == onAnything, namespace == l.scope.namespace:
	case effect == onCounts && l.scope.counts:
	case isAudited && l.scope.namespace == api.SystemNamespace:
	case slices.ContainsFunc(requestsOf(op), func(r dedup.RequestID) bool { return l.scope.clients[r.ID] }):
	default:
		passes = true
	}
	return namespace, passes
}

// effect is how far an operation reaches.
type effect int

const (
	onNamespace effect = iota
	// onCounts is that of one which may also create a namespace or a log, or create or delete a queue.
	onCounts
	onAnything
)

// effectOf returns an operation's namespace too, or nothing if it has none or its queue has gone.
// It lists what clients do in their ordinary work. Any other operation waits for a long entry.
func (m *Machine) effectOf(op Op) (string, effect) {
	switch op := op.(type) {
	case *PublishOp, *PublishEachOp, *PipelineOp, *MergedOp, *AppendOp, *ReceiveOp:
		return MessagesOf(op).Namespace.Name, onNamespace
	case *PullOp:
		return m.namespaceOf(op.Queue), onNamespace
	case *SettleOp:
		return m.namespaceOf(op.Queue), onNamespace
	case *SettleByIDOp:
		return m.namespaceOf(op.Queue), onNamespace
	case *TransactionOp:
		return op.namespace(m), onNamespace
	case *LeaveOp:
		return m.namespaceOf(op.Queue), onNamespace
	case *SweepOp:
		return m.namespaceOf(op.Queue), onNamespace
	case *ForwardOp:
		return m.namespaceOf(op.Queue), onNamespace
	case *AdvanceSessionOp:
		return m.namespaceOf(op.Connection.Queue), onNamespace
	case *JoinGroupOp:
		return op.Namespace, onNamespace
	case *CommitOp:
		return op.Namespace, onNamespace
	case *ProducerIDOp, nil:
		return "", onNamespace
	case *CreateQueueOp:
		return op.Namespace.Name, onCounts
	case *DeclareQueueOp:
		return op.Namespace.Name, onCounts
	case *AmendQueueOp:
		return op.Namespace, onCounts
	case *DeleteQueueOp:
		return op.Namespace, onCounts
	case *DropQueueOp:
		return m.namespaceOf(op.Queue), onCounts
	case *CreateTopicOp:
		return op.Namespace.Name, onCounts
	case *CreateExchangeOp:
		return op.Namespace.Name, onCounts
	case *BindOp:
		return op.Namespace.Name, onCounts
	case *ScheduleOp:
		return op.Namespace.Name, onCounts
	case *ConnectSessionOp:
		return op.Namespace.Name, onCounts
	case *SubscribeSessionOp:
		return m.namespaceOf(op.Connection.Queue), onCounts
	case *DisconnectSessionOp:
		return m.namespaceOf(op.Connection.Queue), onCounts
	case *WillOp:
		return m.namespaceOf(op.Connection.Queue), onCounts
	case *AttendShareOp:
		return op.Queue.Namespace, onCounts
	case *EndShareOp:
		return op.Subscription.Namespace, onCounts
	}
	return "", onAnything
}

func (m *Machine) namespaceOf(id queue.ID) string {
	if q := m.named(id); q != nil {
		return q.namespace.name
	}
	return ""
}

func (op *TransactionOp) namespace(m *Machine) string {
	if op.Publish != nil {
		return op.Publish.Namespace.Name
	}
	for _, s := range op.Settlements {
		if name := m.namespaceOf(s.Queue); name != "" {
			return name
		}
	}
	return ""
}
