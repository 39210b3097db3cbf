// Package cause gives a code of the API to an error from elsewhere.
package cause

import (
	"context"

	"github.com/fanlog/fanlog/api"
)

// Tag returns an error with the code and the message of tag, which matches cause too.
func Tag(cause error, tag *api.Error) error { return tagged{cause, tag} }

type tagged struct {
	cause error
	tag   *api.Error
}

func (e tagged) Error() string { return e.tag.Message }

func (e tagged) Unwrap() []error { return []error{e.tag, e.cause} }

// OutcomeUnknown is the error of a change that was under way when this happened.
func OutcomeUnknown(cause error) error {
	return Tag(cause, api.ErrOutcomeUnknown.Withf("the change may or may not have been made: %v", cause))
}

// ErrReplyTimeout is the error of a request whose time has run out.
var ErrReplyTimeout = Tag(context.DeadlineExceeded, api.ErrNoReply.Withf(
	"no reply came in time, and the request may still be handled: check that a worker publishes to its reply_to, or wait longer"))
