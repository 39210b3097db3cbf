package cause

import (
	"errors"
	"time"

	"github.com/fanlog/fanlog/api"
)

// RetryIn returns how long to wait after an [api.ErrRateLimited], and zero after anything else.
func RetryIn(err error) time.Duration {
	if err == nil {
		return 0
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.RetryAfter
	}
	return 0
}
