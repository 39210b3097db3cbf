package machine

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Op is one atomic change. Its struct holds all that apply needs to know, and apply leaves it as it is.
type Op interface {
	code(c *codec.Coder)
	// apply makes the change, or else changes nothing and returns the refusal.
	apply(m *Machine) error
}

// OpKind stands for a type of operation in the journal.
type OpKind uint8

// operations has one of each type, by its kind. New ones go at the end.
var operations = map[OpKind]Op{
	1:  new(StartOp),
	2:  new(PublishOp),
	3:  new(PullOp),
	4:  new(SettleOp),
	5:  new(LeaveOp),
	6:  new(TickOp),
	7:  new(SweepOp),
	8:  new(InjectOp),
	9:  new(CreateQueueOp),
	10: new(AlterQueueOp),
	11: new(PauseQueueOp),
	12: new(DeleteQueueOp),
	13: new(CreateTopicOp),
	14: new(AlterTopicOp),
	15: new(DeleteTopicOp),
	16: new(TruncateOp),
	17: new(ExpireMemosOp),
	18: new(DeleteNamespaceOp),
	19: new(JoinGroupOp),
	20: new(CommitOp),
	21: new(ResetGroupOp),
	22: new(DeleteGroupOp),
	23: new(RegisterSchemaOp),
	24: new(DeleteSchemaOp),
	25: new(ConfigureSchemasOp),
	26: new(AmendQueueOp),
	27: new(PublishEachOp),
	28: new(SettleByIDOp),
	29: new(SetRoleOp),
	30: new(DeleteRoleOp),
	31: new(SetUsersOp),
	32: new(DeleteUserOp),
	33: new(CreateTokenOp),
	34: new(RevokeTokenOp),
	35: new(AppendOp),
	36: new(ProducerIDOp),
	37: new(DeleteOffsetsOp),
	38: new(ConnectSessionOp),
	39: new(DisconnectSessionOp),
	40: new(SubscribeSessionOp),
	41: new(AdvanceSessionOp),
	42: new(ReceiveOp),
	43: new(WillOp),
	44: new(EndShareOp),
	45: new(PipelineOp),
	46: new(CapSessionsOp),
	47: new(AttendShareOp),
	48: new(RenewLeasesOp),
	49: new(HadUsersOp),
	50: new(SetDeclaredOp),
	51: new(DigestOp),
	52: new(DeletePasswordOp),
	53: new(ForwardOp),
	54: new(KeepDeadLettersOp),
	55: new(RegroupOp),
	56: new(CreateExchangeOp),
	57: new(DeleteExchangeOp),
	58: new(BindOp),
	59: new(DeclareQueueOp),
	60: new(DropQueueOp),
	61: new(TransactionOp),
	62: new(ScheduleOp),
	63: new(DeleteRetainedOp),
	64: new(IndexKeysOp),
	65: new(CompactOp),
	66: new(SetQuotasOp),
	67: new(AuditedOp),
	68: new(CreateNamespaceOp),
	69: new(PlaceOp),
	70: new(CopyControlOp),
	71: new(CollectOp),
	72: new(AcceptOp),
	73: new(TrimOutboxOp),
	74: new(RedefineQueueOp),
	75: new(NoteSpansOp),
	76: new(AdoptOp),
	77: new(AlignOp),
	78: new(MergedOp),
}

const lastOfFormat1 OpKind = 44

// kinds is the inverse of operations.
var kinds = func() map[reflect.Type]OpKind {
	byType := map[reflect.Type]OpKind{}
	for kind, op := range operations {
		byType[reflect.TypeOf(op)] = kind
	}
	return byType
}()

func kindOf(op Op) OpKind {
	kind, listed := kinds[reflect.TypeOf(op)]
	if !listed {
		panic(fmt.Sprintf("machine: %T is not among the operations", op))
	}
	return kind
}

// since returns the format that brought a kind.
func (k OpKind) since() format.Version {
	if k <= lastOfFormat1 {
		return format.V1
	}
	return format.V2
}

// NeedsSync reports whether an operation's answer promises anything. One that a crash
// loses is made again by a consumer or by the janitor.
func NeedsSync(op Op) bool {
	switch op := op.(type) {
	case *TransactionOp:
		return op.Answered
	case *PullOp, *TickOp, *ExpireMemosOp, *TrimOutboxOp:
		return false
	}
	return true
}

// KindsMissingFrom returns the kinds of operation that none of the entries has, so that a
// sample of the format can be sure to hold them all.
func KindsMissingFrom(entries [][]byte) ([]OpKind, error) {
	missing := maps.Clone(operations)
	for _, data := range entries {
		e, err := DecodeEntry(0, data)
		if err != nil {
			return nil, err
		}
		for _, op := range e.Ops {
			delete(missing, kindOf(op))
			if audited, ok := op.(*AuditedOp); ok && audited.Op != nil {
				delete(missing, kindOf(audited.Op))
			}
			if accepted, ok := op.(*AcceptOp); ok && accepted.Definition != nil {
				delete(missing, kindOf(accepted.Definition))
			}
		}
	}
	return slices.Sorted(maps.Keys(missing)), nil
}

// ErrStale refuses an operation that was made from settings that have changed
// since. Its caller starts over, so no user sees it.
var ErrStale = errors.New("the settings have changed")

// IsStale reports whether an error is [ErrStale].
func IsStale(err error) bool { return errors.Is(err, ErrStale) }

// InBatch says which of several messages an error is about.
func InBatch(err error, place, count int) error {
	refusal, ok := err.(*api.Error) //nolint:errorlint // only a bare refusal can be reworded
	if count == 1 || !ok {
		return err
	}
	reworded := *refusal
	reworded.Message = fmt.Sprintf("message %d of %d: %s", place+1, count, refusal.Message)
	return &reworded
}
