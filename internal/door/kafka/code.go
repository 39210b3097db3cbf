package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
	"github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
)

// Kafka's error codes, by its names for them.
const (
	unknownServerError          = -1
	offsetOutOfRange            = 1
	corruptMessage              = 2
	unknownTopicOrPartition     = 3
	notLeaderOrFollower         = 6
	requestTimedOut             = 7
	messageTooLarge             = 10
	offsetMetadataTooLarge      = 12
	coordinatorNotAvailable     = 15
	invalidTopic                = 17
	invalidRequiredAcks         = 21
	illegalGeneration           = 22
	inconsistentGroupProtocol   = 23
	invalidGroupID              = 24
	unknownMemberID             = 25
	invalidSessionTimeout       = 26
	rebalanceInProgress         = 27
	topicAuthorizationFailed    = 29
	groupAuthorizationFailed    = 30
	clusterAuthorizationFailed  = 31
	unsupportedSASLMechanism    = 33
	illegalSASLState            = 34
	unsupportedVersion          = 35
	topicAlreadyExists          = 36
	invalidPartitions           = 37
	invalidReplicationFactor    = 38
	invalidReplicaAssignment    = 39
	invalidConfig               = 40
	invalidRequest              = 42
	unsupportedForMessageFormat = 43
	policyViolation             = 44
	outOfOrderSequenceNumber    = 45
	invalidProducerEpoch        = 47
	transactionalIDRefused      = 53 // TRANSACTIONAL_ID_AUTHORIZATION_FAILED, which no client retries
	storageError                = 56
	saslAuthenticationFailed    = 58
	nonEmptyGroup               = 68
	groupIDNotFound             = 69
	fetchSessionIDNotFound      = 70
	unsupportedCompressionType  = 76
	memberIDRequired            = 79
	groupMaxSizeReached         = 81
	fencedInstanceID            = 82
	groupSubscribedToTopic      = 86
	invalidRecord               = 87
	unknownTopicID              = 100
)

// codes turns errors into Kafka's codes, which depend on what a request is about.
// The first that matches counts.
type codes []code

type code struct {
	err    error
	number int16
}

var topicCodes = codes{
	{api.ErrOutcomeUnknown, requestTimedOut},
	{api.ErrUnavailable, notLeaderOrFollower},
	{api.ErrClosed, notLeaderOrFollower},
	{context.Canceled, notLeaderOrFollower},
	{api.ErrNotFound, unknownTopicOrPartition},
	{api.ErrExists, topicAlreadyExists},
	{api.ErrOffsetOutOfRange, offsetOutOfRange},
	{api.ErrForbidden, topicAuthorizationFailed},
	{api.ErrUnauthenticated, saslAuthenticationFailed},
	{api.ErrTopicInUse, policyViolation},
	{api.ErrDiskFull, storageError},
	{api.ErrDamaged, corruptMessage},
	{api.ErrInvalid, invalidTopic},
	{api.ErrTooLarge, invalidTopic},
	{errUnsupported, unsupportedVersion},
}

var produceCodes = topicCodes.but(codes{
	{batch.ErrCorrupt, corruptMessage},
	{batch.ErrInvalid, invalidRecord},
	{batch.ErrTooLarge, messageTooLarge},
	{batch.ErrOldFormat, unsupportedForMessageFormat},
	{batch.ErrCodec, unsupportedCompressionType},
	{batch.ErrTransactional, transactionalIDRefused},
	{errAcks, invalidRequiredAcks},
	{api.ErrInvalid, invalidRecord},
	{api.ErrSchemaViolation, invalidRecord},
	{api.ErrTooLarge, messageTooLarge},
	{api.ErrQueueFull, policyViolation},
	{dedup.ErrOutOfSequence, outOfOrderSequenceNumber},
	{dedup.ErrStaleEpoch, invalidProducerEpoch},
})

var groupCodes = codes{
	{api.ErrOutcomeUnknown, coordinatorNotAvailable},
	{api.ErrUnavailable, coordinatorNotAvailable},
	{api.ErrClosed, coordinatorNotAvailable},
	{context.Canceled, coordinatorNotAvailable},
	{api.ErrNotFound, groupIDNotFound},
	{api.ErrForbidden, groupAuthorizationFailed},
	{api.ErrUnauthenticated, saslAuthenticationFailed},
	{api.ErrUnknownMember, unknownMemberID},
	{api.ErrStaleGeneration, illegalGeneration},
	{api.ErrGroupActive, nonEmptyGroup},
	{api.ErrInvalid, invalidGroupID},
	{api.ErrTooLarge, invalidGroupID},
	{group.ErrRebalancing, rebalanceInProgress},
	{group.ErrFenced, fencedInstanceID},
	{group.ErrMismatch, inconsistentGroupProtocol},
	{group.ErrFull, groupMaxSizeReached},
	{broker.ErrSession, invalidSessionTimeout},
}

// offsetCodes are for the refusal of one of a group's offsets.
var offsetCodes = topicCodes.but(codes{
	{api.ErrTooLarge, offsetMetadataTooLarge},
	{api.ErrGroupActive, groupSubscribedToTopic},
})

func (cs codes) but(first codes) codes { return slices.Concat(first, cs) }

func (cs codes) of(err error) int16 {
	if err == nil {
		return 0
	}
	for _, c := range cs {
		if errors.Is(err, c.err) {
			return c.number
		}
	}
	return unknownServerError
}

// explain is for the replies that have room for a message too.
func (cs codes) explain(err error) (int16, *string) { return cs.of(err), messageOf(err) }

func messageOf(err error) *string {
	const maxBytes = 2048
	if err == nil {
		return nil
	}
	text := err.Error()
	return new(strings.ToValidUTF8(text[:min(len(text), maxBytes)], ""))
}

// orEmpty reads a string that may be null.
func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
