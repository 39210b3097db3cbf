package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
	"github.com/fanlog/fanlog/internal/machine/group"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// codes turns errors into Kafka's codes, which depend on what a request is about.
// The first that matches counts.
type codes []code

type code struct {
	err   error
	kafka *kerr.Error
}

var topicCodes = codes{
	{api.ErrOutcomeUnknown, kerr.RequestTimedOut},
	{api.ErrUnavailable, kerr.NotLeaderForPartition},
	{api.ErrClosed, kerr.NotLeaderForPartition},
	{context.Canceled, kerr.NotLeaderForPartition},
	{slice.ErrMisplaced, kerr.NotLeaderForPartition},
	{api.ErrNotFound, kerr.UnknownTopicOrPartition},
	{api.ErrExists, kerr.TopicAlreadyExists},
	{api.ErrOffsetOutOfRange, kerr.OffsetOutOfRange},
	{api.ErrForbidden, kerr.TopicAuthorizationFailed},
	{api.ErrUnauthenticated, kerr.SaslAuthenticationFailed},
	{api.ErrTopicInUse, kerr.PolicyViolation},
	{api.ErrDiskFull, kerr.KafkaStorageError},
	{api.ErrDamaged, kerr.CorruptMessage},
	{api.ErrInvalid, kerr.InvalidTopicException},
	{api.ErrTooLarge, kerr.InvalidTopicException},
	{errUnsupported, kerr.UnsupportedVersion},
}

// adminCodes have a client look for the controller again, which is the only retry that Java's knows.
var adminCodes = topicCodes.but(codes{
	{api.ErrOutcomeUnknown, kerr.RequestTimedOut},
	{api.ErrUnavailable, kerr.NotController},
	{api.ErrClosed, kerr.NotController},
	{context.Canceled, kerr.NotController},
})

var produceCodes = topicCodes.but(codes{
	{batch.ErrCorrupt, kerr.CorruptMessage},
	{batch.ErrInvalid, kerr.InvalidRecord},
	{batch.ErrTooLarge, kerr.MessageTooLarge},
	{batch.ErrOldFormat, kerr.UnsupportedForMessageFormat},
	{batch.ErrCodec, kerr.UnsupportedCompressionType},
	{batch.ErrTransactional, kerr.TransactionalIDAuthorizationFailed}, // which no client retries
	{errTimestamp, kerr.InvalidTimestamp},
	{errAcks, kerr.InvalidRequiredAcks},
	{api.ErrInvalid, kerr.InvalidRecord},
	{api.ErrSchemaViolation, kerr.InvalidRecord},
	{api.ErrTooLarge, kerr.MessageTooLarge},
	{api.ErrQueueFull, kerr.PolicyViolation},
	{api.ErrQuotaExceeded, kerr.PolicyViolation},
	{dedup.ErrOutOfSequence, kerr.OutOfOrderSequenceNumber},
	{dedup.ErrStaleEpoch, kerr.InvalidProducerEpoch},
})

var groupCodes = codes{
	{api.ErrOutcomeUnknown, kerr.CoordinatorNotAvailable},
	{api.ErrUnavailable, kerr.CoordinatorNotAvailable},
	{api.ErrClosed, kerr.CoordinatorNotAvailable},
	{context.Canceled, kerr.CoordinatorNotAvailable},
	{api.ErrNotFound, kerr.GroupIDNotFound},
	{api.ErrForbidden, kerr.GroupAuthorizationFailed},
	{api.ErrUnauthenticated, kerr.SaslAuthenticationFailed},
	{api.ErrUnknownMember, kerr.UnknownMemberID},
	{api.ErrStaleGeneration, kerr.IllegalGeneration},
	{api.ErrGroupActive, kerr.NonEmptyGroup},
	{api.ErrInvalid, kerr.InvalidGroupID},
	{api.ErrTooLarge, kerr.InvalidGroupID},
	{group.ErrRebalancing, kerr.RebalanceInProgress},
	{group.ErrFenced, kerr.FencedInstanceID},
	{group.ErrMismatch, kerr.InconsistentGroupProtocol},
	{group.ErrFull, kerr.GroupMaxSizeReached},
	{broker.ErrSession, kerr.InvalidSessionTimeout},
}

// offsetCodes are for the refusal of one of a group's offsets.
var offsetCodes = topicCodes.but(codes{
	{api.ErrTooLarge, kerr.OffsetMetadataTooLarge},
	{api.ErrGroupActive, kerr.GroupSubscribedToTopic},
})

func (cs codes) but(first codes) codes { return slices.Concat(first, cs) }

func (cs codes) of(err error) int16 {
	if err == nil {
		return 0
	}
	for _, c := range cs {
		if errors.Is(err, c.err) {
			return c.kafka.Code
		}
	}
	return kerr.UnknownServerError.Code
}

// explain is for the replies that have room for a message too.
func (cs codes) explain(err error) (int16, *string) { return cs.of(err), messageOf(err) }

// code also logs a refusal, since few clients show more than the code.
func (c *conn) code(cs codes, err error) int16 {
	if err != nil && !errors.Is(err, group.ErrRebalancing) && !errors.Is(err, context.Canceled) && !errors.Is(err, api.ErrClosed) {
		c.server.Clients.Note("refused a request", c.remote(), c.clientID, err)
	}
	return cs.of(err)
}

func (c *conn) explain(cs codes, err error) (int16, *string) { return c.code(cs, err), messageOf(err) }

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
