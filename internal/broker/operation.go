package broker

import (
	"fmt"

	"github.com/fanlog/fanlog/internal/codec"
	"github.com/fanlog/fanlog/internal/format"
	"github.com/fanlog/fanlog/internal/journal"
	"github.com/fanlog/fanlog/internal/record"
)

// operation is one atomic change. Its struct holds all that apply needs to know,
// and then, in fields that are not coded, its results.
type operation interface {
	kind() opKind
	code(c *codec.Coder)
	// apply makes the change, or else changes nothing and returns the refusal.
	apply(m *machine) error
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
	opRetain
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
	opUnmark
	opConnectDevice
	opDisconnectDevice
	opSubscribeDevice
	opAdvanceDevice
	opReceiveFromDevice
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
var operations = map[opKind]func() operation{
	opStart:             blank[startOp],
	opPublish:           blank[publishOp],
	opPull:              blank[pullOp],
	opSettle:            blank[settleOp],
	opLeave:             blank[leaveOp],
	opTick:              blank[tickOp],
	opSweep:             blank[sweepOp],
	opInject:            blank[injectOp],
	opCreateQueue:       blank[createQueueOp],
	opAlterQueue:        blank[alterQueueOp],
	opPauseQueue:        blank[pauseQueueOp],
	opDeleteQueue:       blank[deleteQueueOp],
	opCreateTopic:       blank[createTopicOp],
	opAlterTopic:        blank[alterTopicOp],
	opDeleteTopic:       blank[deleteTopicOp],
	opRetain:            blank[retainOp],
	opExpireMemos:       blank[expireMemosOp],
	opDeleteNamespace:   blank[deleteNamespaceOp],
	opJoinGroup:         blank[joinGroupOp],
	opCommit:            blank[commitOp],
	opResetGroup:        blank[resetGroupOp],
	opDeleteGroup:       blank[deleteGroupOp],
	opRegisterSchema:    blank[registerSchemaOp],
	opDeleteSchema:      blank[deleteSchemaOp],
	opConfigureSchemas:  blank[configureSchemasOp],
	opAmendQueue:        blank[amendQueueOp],
	opPublishEach:       blankPublishEach,
	opSettleByID:        blank[settleByIDOp],
	opSetRole:           blank[setRoleOp],
	opDeleteRole:        blank[deleteRoleOp],
	opSetUsers:          blank[setUsersOp],
	opDeleteUser:        blank[deleteUserOp],
	opCreateToken:       blank[createTokenOp],
	opHadUsers:          blank[hadUsersOp],
	opSetDeclared:       blank[setDeclaredOp],
	opRevokeToken:       blank[revokeTokenOp],
	opAppend:            blankAppend,
	opProducerID:        blank[producerIDOp],
	opUnmark:            blank[unmarkOp],
	opConnectDevice:     blank[connectOp],
	opDisconnectDevice:  blank[disconnectOp],
	opSubscribeDevice:   blank[subscribeOp],
	opAdvanceDevice:     blank[advanceOp],
	opReceiveFromDevice: blank[receiveOp],
	opPublishWill:       blank[willOp],
	opEndShare:          blank[endShareOp],
	opPublishPipeline:   blankPipeline,
	opCapSessions:       blank[capSessionsOp],
	opAttendShare:       blank[attendShareOp],
	opRenewLeases:       blank[renewLeasesOp],
	opDigest:            blank[digestOp],
}

func blank[T any, P interface {
	*T
	operation
}]() operation {
	return P(new(T))
}

// needsSync reports whether an operation's answer promises anything. One that
// a crash loses is made again by a consumer or by the janitor.
func needsSync(op operation) bool {
	switch op.kind() {
	case opPull:
		return op.(*pullOp).promises
	case opTick, opExpireMemos:
		return false
	default:
		return true
	}
}

// entry is the data of a journal entry: operations that are independent of each
// other, and share a time and a sync.
//
//	format  time  count  (kind  length  fields)...  chain  number
type entry struct {
	index journal.Index
	time  record.Time
	calls []*call
	link  link
	// refused are calls that were left out, and only wait for their answer.
	refused []*call
}

func (e *entry) code(c *codec.Coder) {
	needs := format.V1 // until [Broker.encode] knows better
	codec.Uint(c, &needs)
	codec.Int(c, &e.time)
	codec.Slice(c, &e.calls, codeCall)
	e.link.code(c)
}

// sizeHint is enough for most entries.
func (e *entry) sizeHint() int {
	size := 32
	for _, c := range e.calls {
		size += c.bytes + 96
	}
	return size
}

func codeCall(c *codec.Coder, at **call) {
	var kind opKind
	if !c.Reading() {
		kind = (*at).op.kind()
		c.Needs(kind.since())
	}
	codec.Uint(c, &kind)
	if c.Reading() {
		blank, known := operations[kind]
		if !known {
			c.Reject(fmt.Errorf("this fanlog knows no operation of kind %d", kind))
			return
		}
		*at = &call{op: blank()}
	}
	codec.Nested(c, (*at).op.code)
}

// decodeStored gives no operations for the entries that Raft has made for itself.
func decodeStored(stored journal.Entry) (*entry, error) {
	if stored.Type != 0 {
		return &entry{index: stored.Index}, nil
	}
	return decodeEntry(stored.Index, stored.Data[0])
}

func decodeEntry(index journal.Index, data []byte) (*entry, error) {
	if len(data) > 0 && format.Version(data[0]) > format.Newest {
		return nil, errNewerFormat("it", int(data[0]), format.Newest)
	}
	e := &entry{index: index}
	if err := codec.Decode(data, e.code); err != nil {
		return nil, fmt.Errorf("%w: %w", journal.ErrDamaged, err)
	}
	return e, nil
}
