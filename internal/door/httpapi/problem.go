package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// The refusals that are the door's own.
var (
	errNoRoute  = &api.Error{Code: "no_route"}
	errMethod   = &api.Error{Code: "method_not_allowed"}
	errTimeout  = &api.Error{Code: "request_timeout"}
	errStopping = api.ErrUnavailable.Withf("the server is stopping: try again once it is back")
)

var statusOfCode = map[string]int{
	api.ErrInvalid.Code:            http.StatusBadRequest,
	api.ErrOffsetOutOfRange.Code:   http.StatusBadRequest,
	api.ErrUnauthenticated.Code:    http.StatusUnauthorized,
	api.ErrForbidden.Code:          http.StatusForbidden,
	errNoRoute.Code:                http.StatusNotFound,
	api.ErrNotFound.Code:           http.StatusNotFound,
	api.ErrUnknownMember.Code:      http.StatusNotFound,
	errMethod.Code:                 http.StatusMethodNotAllowed,
	errTimeout.Code:                http.StatusRequestTimeout,
	api.ErrExists.Code:             http.StatusConflict,
	api.ErrConfigMismatch.Code:     http.StatusConflict,
	api.ErrNotStored.Code:          http.StatusConflict,
	api.ErrLeaseLost.Code:          http.StatusConflict,
	api.ErrTopicInUse.Code:         http.StatusConflict,
	api.ErrStaleGeneration.Code:    http.StatusConflict,
	api.ErrNotEmpty.Code:           http.StatusConflict,
	api.ErrGroupActive.Code:        http.StatusConflict,
	api.ErrIncompatibleSchema.Code: http.StatusConflict,
	api.ErrTooLarge.Code:           http.StatusRequestEntityTooLarge,
	api.ErrSchemaViolation.Code:    http.StatusUnprocessableEntity,
	api.ErrQueueFull.Code:          http.StatusTooManyRequests,
	api.ErrQuotaExceeded.Code:      http.StatusTooManyRequests,
	api.ErrRateLimited.Code:        http.StatusTooManyRequests,
	api.ErrTooManyLogins.Code:      http.StatusTooManyRequests,
	api.ErrDamaged.Code:            http.StatusInternalServerError,
	api.ErrUnavailable.Code:        http.StatusServiceUnavailable,
	api.ErrClosed.Code:             http.StatusServiceUnavailable,
	api.ErrOutcomeUnknown.Code:     http.StatusGatewayTimeout,
	api.ErrNoReply.Code:            http.StatusGatewayTimeout,
	api.ErrDiskFull.Code:           http.StatusInsufficientStorage,
}

// statusError has a status in place of that of its code.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

const problemType = "application/problem+json"

// problemOf returns the document for err, and adds the header that goes with it.
func problemOf(header http.Header, err error) jsonform.Problem {
	detail, _ := errors.AsType[statusError](err)
	problem := jsonform.FromError(err)
	problem.Status = cmp.Or(detail.status, statusOfCode[problem.Code], http.StatusInternalServerError)
	problem.Title = http.StatusText(problem.Status)
	if partial, ok := errors.AsType[*wire.PartialError](err); ok {
		problem.Count = partial.Count
	}
	if problem.Status == http.StatusTooManyRequests || problem.Status == http.StatusServiceUnavailable {
		header.Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(time.Duration(problem.RetryAfter).Seconds())))))
	}
	return problem
}

// Refuser returns what refuses a request that never reaches the door, as the door would.
// Pages of the origins can read the refusal.
func Refuser(origins []string) func(http.ResponseWriter, *http.Request, error) {
	guard := newGuard(origins)
	return func(w http.ResponseWriter, r *http.Request, err error) {
		err = cmp.Or(guard.admit(w.Header(), r), err)
		if !postponeStream(w, r, err) {
			writeProblem(w, err)
		}
	}
}

func writeProblem(w http.ResponseWriter, err error) {
	problem := problemOf(w.Header(), err)
	w.Header().Set("Content-Type", problemType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(problem.Status)
	_ = json.NewEncoder(w).Encode(problem) // fails only if the client has gone
}

// refuse answers with a problem document.
func (c *call) refuse(err error) {
	// If it was the client that left, nobody reads this.
	if errors.Is(err, context.Canceled) && !errors.Is(err, api.ErrOutcomeUnknown) {
		err = errStopping
	}
	if c.route != nil && !c.route.local {
		err = c.door.broker.ConfirmRefusal(err)
	}
	if postponeStream(c.w, c.r, err) {
		return
	}
	problem := problemOf(c.w.Header(), err)
	c.status = problem.Status
	switch c.status {
	case http.StatusUnauthorized:
		c.challenge()
	case http.StatusInternalServerError:
		c.door.Logger.Error("an HTTP request failed", "method", c.r.Method, "path", c.r.URL.EscapedPath(), "error", err)
	}
	if c.r.ContentLength != 0 && !c.bodyRead {
		// The server would else wait for the rest of the body before it answers.
		c.w.Header().Set("Connection", "close")
		defer c.discardBody()
	}
	if c.route != nil && c.route.confluent {
		both := c.confluentProblem(problem, err)
		c.status = both.Status
		_ = c.answer(c.registryType(problemType), both)
		return
	}
	_ = c.answer(problemType, problem) // a problem always encodes
}

// lingerTime is how long a client that has been refused may go on sending.
const lingerTime = 3 * time.Second

// discardBody follows a refusal. Some clients read nothing until they have sent
// it all, and would see a broken connection in place of the reason.
func (c *call) discardBody() {
	_ = c.control.Flush()
	_ = c.control.SetReadDeadline(time.Now().Add(lingerTime))
	_, _ = io.CopyN(io.Discard, c.r.Body, 2*int64(c.door.Limits.RequestBytes))
}
