package machine

import (
	"maps"
	"slices"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Op is one atomic change. Its struct holds all that apply needs to know, and apply leaves it as it is.
type Op interface {
	kind() opKind
	code(c *codec.Coder)
	// apply makes the change, or else changes nothing and returns the refusal.
	apply(m *Machine) error
}

// opKind is stored in the journal, so new ones go at the end.
type opKind uint8

const (
	opStart opKind = iota + 1
	opPublish
	opPull
	opSettle
	opLeave
	opTick
	opSweep
	opInject
	opCreateQueue
	opAlterQueue
	opPauseQueue
	opDeleteQueue
	opCreateTopic
	opAlterTopic
	opDeleteTopic
	opTruncate
	opExpireMemos
	opDeleteNamespace
	opJoinGroup
	opCommit
	opResetGroup
	opDeleteGroup
	opRegisterSchema
	opDeleteSchema
	opConfigureSchemas
	opAmendQueue
	opPublishEach
	opSettleByID
	opSetRole
	opDeleteRole
	opSetUsers
	opDeleteUser
	opCreateToken
	opRevokeToken
	opAppend
	opProducerID
	opDeleteOffsets
	opConnectSession
	opDisconnectSession
	opSubscribeSession
	opAdvanceSession
	opReceive
	opPublishWill
	opEndShare
	opPublishPipeline
	opCapSessions
	opAttendShare
	opRenewLeases
	opHadUsers
	opSetDeclared
	opDigest

	lastOfFormat1 = opEndShare
)

// since returns the format that brought a kind.
func (k opKind) since() format.Version {
	if k <= lastOfFormat1 {
		return format.V1
	}
	return format.V2
}

// operations makes an empty operation of each kind, to decode into.
var operations = map[opKind]func() Op{
	opStart:             blank[StartOp],
	opPublish:           blank[PublishOp],
	opPull:              blank[PullOp],
	opSettle:            blank[SettleOp],
	opLeave:             blank[LeaveOp],
	opTick:              blank[TickOp],
	opSweep:             blank[SweepOp],
	opInject:            blank[InjectOp],
	opCreateQueue:       blank[CreateQueueOp],
	opAlterQueue:        blank[AlterQueueOp],
	opPauseQueue:        blank[PauseQueueOp],
	opDeleteQueue:       blank[DeleteQueueOp],
	opCreateTopic:       blank[CreateTopicOp],
	opAlterTopic:        blank[AlterTopicOp],
	opDeleteTopic:       blank[DeleteTopicOp],
	opTruncate:          blank[TruncateOp],
	opExpireMemos:       blank[ExpireMemosOp],
	opDeleteNamespace:   blank[DeleteNamespaceOp],
	opJoinGroup:         blank[JoinGroupOp],
	opCommit:            blank[CommitOp],
	opResetGroup:        blank[ResetGroupOp],
	opDeleteGroup:       blank[DeleteGroupOp],
	opRegisterSchema:    blank[RegisterSchemaOp],
	opDeleteSchema:      blank[DeleteSchemaOp],
	opConfigureSchemas:  blank[ConfigureSchemasOp],
	opAmendQueue:        blank[AmendQueueOp],
	opPublishEach:       blank[PublishEachOp],
	opSettleByID:        blank[SettleByIDOp],
	opSetRole:           blank[SetRoleOp],
	opDeleteRole:        blank[DeleteRoleOp],
	opSetUsers:          blank[SetUsersOp],
	opDeleteUser:        blank[DeleteUserOp],
	opCreateToken:       blank[CreateTokenOp],
	opHadUsers:          blank[HadUsersOp],
	opSetDeclared:       blank[SetDeclaredOp],
	opRevokeToken:       blank[RevokeTokenOp],
	opAppend:            blank[AppendOp],
	opProducerID:        blank[ProducerIDOp],
	opDeleteOffsets:     blank[DeleteOffsetsOp],
	opConnectSession:    blank[ConnectSessionOp],
	opDisconnectSession: blank[DisconnectSessionOp],
	opSubscribeSession:  blank[SubscribeSessionOp],
	opAdvanceSession:    blank[AdvanceSessionOp],
	opReceive:           blank[ReceiveOp],
	opPublishWill:       blank[WillOp],
	opEndShare:          blank[EndShareOp],
	opPublishPipeline:   blank[PipelineOp],
	opCapSessions:       blank[CapSessionsOp],
	opAttendShare:       blank[AttendShareOp],
	opRenewLeases:       blank[RenewLeasesOp],
	opDigest:            blank[DigestOp],
}

func blank[T any, P interface {
	*T
	Op
}]() Op {
	return P(new(T))
}

// NeedsSync reports whether an operation's answer promises anything. One that a crash
// loses is made again by a consumer or by the janitor.
func NeedsSync(op Op) bool {
	kind := op.kind()
	return kind != opPull && kind != opTick && kind != opExpireMemos
}

// KindsMissingFrom returns the kinds of operation that none of the entries has, so that a
// sample of the format can be sure to hold them all.
func KindsMissingFrom(entries [][]byte) (kinds []int, err error) {
	missing := maps.Clone(operations)
	for _, data := range entries {
		e, err := DecodeEntry(0, data)
		if err != nil {
			return nil, err
		}
		for _, op := range e.Ops {
			delete(missing, op.kind())
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(missing)) {
		kinds = append(kinds, int(kind))
	}
	return kinds, nil
}
