package api

import (
	"errors"
	"fmt"
	"time"
)

// Error is a refusal by the broker. [errors.Is] matches it with the variable
// below that has the same code, on both sides of the network.
type Error struct {
	// Code is stable, and the same through every door.
	Code string
	// Message names the cause and the remedy.
	Message string

	// Receipts did not settle, in an [ErrLeaseLost].
	Receipts []Receipt
	// Queues still need the topic, in an [ErrTopicInUse].
	Queues []string
	// Range holds the valid offsets, in an [ErrOffsetOutOfRange].
	Range *OffsetRange
	// RetryAfter is how long to wait, in an [ErrRateLimited].
	RetryAfter time.Duration
	// Stored are the places, from 0, of the messages that are known to be published, in the
	// [ErrOutcomeUnknown] of a batch that spans the shards of a wide namespace.
	Stored []int
}

// The kinds of refusal.
var (
	ErrInvalid            = &Error{Code: "invalid", Message: "invalid request"}
	ErrTooLarge           = &Error{Code: "too_large", Message: "past a limit"}
	ErrNotFound           = &Error{Code: "not_found", Message: "not found"}
	ErrExists             = &Error{Code: "exists", Message: "already exists"}
	ErrConfigMismatch     = &Error{Code: "config_mismatch", Message: "exists with other settings"}
	ErrQueueFull          = &Error{Code: "queue_full", Message: "the queue is full"}
	ErrQuotaExceeded      = &Error{Code: "quota_exceeded", Message: "past a quota"}
	ErrRateLimited        = &Error{Code: "rate_limited", Message: "faster than a quota allows"}
	ErrNotStored          = &Error{Code: "not_stored", Message: "no queue or log wants the message"}
	ErrLeaseLost          = &Error{Code: "lease_lost", Message: "the lease was lost"}
	ErrTopicInUse         = &Error{Code: "topic_in_use", Message: "queues still need the topic"}
	ErrNotEmpty           = &Error{Code: "not_empty", Message: "it still has messages"}
	ErrOffsetOutOfRange   = &Error{Code: "offset_out_of_range", Message: "the offset is out of range"}
	ErrUnknownMember      = &Error{Code: "unknown_member", Message: "not a member of the group"}
	ErrStaleGeneration    = &Error{Code: "stale_generation", Message: "the group has rebalanced"}
	ErrGroupActive        = &Error{Code: "group_active", Message: "the group has members"}
	ErrSchemaViolation    = &Error{Code: "schema_violation", Message: "the value does not fit the schema"}
	ErrIncompatibleSchema = &Error{Code: "incompatible_schema", Message: "the schema is not compatible"}
	ErrUnauthenticated    = &Error{Code: "unauthenticated", Message: "a login is needed"}
	ErrForbidden          = &Error{Code: "forbidden", Message: "refused by an access rule"}
	ErrTooManyLogins      = &Error{Code: "too_many_logins", Message: "too many logins have failed"}
	ErrDiskFull           = &Error{Code: "disk_full", Message: "the disk is full"}
	ErrDamaged            = &Error{Code: "damaged", Message: "stored data is damaged"}
	ErrUnavailable        = &Error{Code: "unavailable", Message: "the broker is unavailable"}
	ErrOutcomeUnknown     = &Error{Code: "outcome_unknown", Message: "the change may or may not have been made"}
	ErrNoReply            = &Error{Code: "no_reply", Message: "the request got no reply"}
	ErrClosed             = &Error{Code: "closed", Message: "closed"}
)

func (e *Error) Error() string { return e.Message }

// Is reports whether target has the same code.
func (e *Error) Is(target error) bool {
	t, ok := target.(*Error)
	return ok && t.Code == e.Code
}

// Withf returns an error with the same code and a message of its own.
func (e *Error) Withf(format string, args ...any) *Error {
	return &Error{Code: e.Code, Message: fmt.Sprintf(format, args...)}
}

// Final marks a handler's error as one that no retry can cure: the message
// fails for good, whatever attempts it has left. Final(nil) is nil.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return finalError{err}
}

// IsFinal reports whether err was marked by [Final].
func IsFinal(err error) bool { return errors.As(err, new(finalError)) }

type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// RetryAfter marks a handler's error so that the next attempt comes after so long, in
// place of the queue's back-off. With a nil error, or no wait, it returns err.
func RetryAfter(err error, wait time.Duration) error {
	if err == nil || wait <= 0 {
		return err
	}
	return retryError{err, wait}
}

type retryError struct {
	error
	wait time.Duration
}

func (e retryError) Unwrap() error { return e.error }

// IsTransient reports whether err is one that can pass by itself, so that the
// call is worth making again after a pause.
func IsTransient(err error) bool {
	if errors.Is(err, ErrClosed) {
		return false // even if Close also left an outcome unknown
	}
	return errors.Is(err, ErrUnavailable) || errors.Is(err, ErrOutcomeUnknown) ||
		errors.Is(err, ErrDamaged) || errors.Is(err, ErrDiskFull)
}
