package push

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/fanlog/fanlog/api"
)

// maxRetryAfter bounds the wait that an endpoint can ask for.
const maxRetryAfter = 24 * time.Hour

// answer is the outcome of one request.
type answer struct {
	api.PushAnswer
	sent      time.Time
	connected bool
	// abandoned reports that the broker gave the request up, which says nothing of the endpoint.
	abandoned  bool
	retryAfter time.Duration
}

// passes reports a failure that another attempt may cure.
func (a *answer) passes() bool {
	return a.Status == 0 || a.Status == http.StatusRequestTimeout || a.Status == http.StatusTooManyRequests || a.Status/100 == 5
}

// silent reports that nothing has answered, or only something in front of the service.
func (a *answer) silent() bool {
	return a.Status == 0 || (a.Status >= http.StatusBadGateway && a.Status <= http.StatusGatewayTimeout)
}

// outcome is what a handler returns for the answer.
func (a *answer) outcome() error {
	switch {
	case a.Error == "":
		return nil
	case !a.passes():
		return api.Final(errors.New(a.Error))
	}
	return api.RetryAfter(errors.New(a.Error), a.retryAfter)
}

// parseRetryAfter takes seconds or a date, and returns zero for neither.
func parseRetryAfter(value string) time.Duration {
	var wait time.Duration
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(value); err == nil {
		wait = time.Until(at)
	} else {
		return 0
	}
	return min(max(wait, time.Millisecond), maxRetryAfter)
}
