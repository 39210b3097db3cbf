package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

var (
	errClosed   = api.ErrClosed.Withf("the client is closed")
	errNoAnswer = errors.New("no answer came in time")
)

// goingAway tells the refusals of a broker that is stopping or no longer leads.
// One whose buffers are full says "unavailable" too, but a repeat would add to its load.
func goingAway(refusal error) bool {
	if refusal == nil || wire.IsBusy(refusal) {
		return false
	}
	return errors.Is(refusal, api.ErrUnavailable) || errors.Is(refusal, api.ErrOutcomeUnknown)
}

// outlived tells the refusal of a connection whose token no longer counts, where a new connection gets another.
func (d *dialer) outlived(refusal error) bool {
	return d.tokenSource != nil && errors.Is(refusal, api.ErrUnauthenticated)
}

// unavailable is the error of a call that has changed nothing.
func (d *dialer) unavailable(cause error) error {
	if errors.Is(cause, api.ErrClosed) || errors.Is(cause, api.ErrUnauthenticated) || errors.Is(cause, wire.ErrMoved) {
		return cause
	}
	return fmt.Errorf("%w: %w", api.ErrUnavailable.Withf("%s is unavailable", d), cause)
}

// outcomeUnknown is the error of a change that was sent and not answered.
func (d *dialer) outcomeUnknown(cause error) error {
	return fmt.Errorf("%w: %w", api.ErrOutcomeUnknown.Withf("%s did not confirm the change, which may or may not have been made", d), cause)
}

// ended tells why ctx has ended, in a way that matches its Err, or [api.ErrClosed]
// if that was the client's doing.
func ended(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errClosed) {
		return errClosed
	}
	return ctx.Err()
}

// alongside is err, with the end of ctx as a second cause if that has come.
func alongside(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("%w (%w)", err, ended(ctx))
}

// unreadable keeps a fault in the broker's reply from passing for a refusal of the call.
func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the broker's reply cannot be read: %s", wire.ErrProtocol, err.Error())
}
