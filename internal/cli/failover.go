package cli

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

// acrossFailover makes a call that is safe to repeat, and makes it again if the
// broker went away under it and some server is soon ready.
func (s *session) acrossFailover(ctx context.Context, call func() error) error {
	const tries = 6
	pause := backoff.ForCalls()
	for try := 1; ; try++ {
		err := call()
		cutOff := errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrOutcomeUnknown)
		if !cutOff || try == tries || !pause.Wait(ctx) || !s.client.AwaitReady(ctx) {
			return err
		}
	}
}
