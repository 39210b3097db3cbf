package mqtt

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

// refusalOf returns the reason code for a refusal of one message or filter. Any
// other error ends the connection.
func refusalOf(err error) (_ packet.Reason, ok bool) {
	switch {
	case errors.Is(err, api.ErrOutcomeUnknown):
	case errors.Is(err, api.ErrForbidden):
		return packet.NotAuthorized, true
	case errors.Is(err, api.ErrQueueFull), errors.Is(err, api.ErrDiskFull), errors.Is(err, api.ErrQuotaExceeded), budget.IsExhausted(err):
		return packet.QuotaExceeded, true
	case errors.Is(err, api.ErrSchemaViolation):
		return packet.PayloadInvalid, true
	case errors.Is(err, api.ErrInvalid), errors.Is(err, api.ErrTooLarge):
		return packet.ImplementationSpecific, true
	}
	return packet.Unspecified, false
}

// isRefusal reports whether an error is that very one, where [errors.Is] would go by its code.
func isRefusal(err, refusal error) bool { return err == refusal } //nolint:errorlint // neither is wrapped

// faultOf returns what to tell a client of the error that ends its connection,
// or nil if it is not listening.
func (c *conn) faultOf(err error) *packet.Fault {
	if errors.Is(err, errDisconnected) || errors.Is(err, errBroken) {
		return nil
	}
	fault, ok := errors.AsType[*packet.Fault](err)
	if !ok {
		fault = &packet.Fault{Reason: reasonOf(err), Text: err.Error()}
	}
	if !c.accepted {
		switch fault.Reason {
		case packet.ShuttingDown, packet.AdministrativeAction, packet.Unspecified: // a CONNACK has one code for these
			return &packet.Fault{Reason: packet.ServerUnavailable, Text: fault.Text}
		case packet.PayloadInvalid, packet.ImplementationSpecific, packet.RetainNotSupported:
			if c.peer.Version != packet.V5 {
				return &packet.Fault{Reason: packet.NotAuthorized, Text: fault.Text}
			}
		}
	}
	return fault
}

func reasonOf(err error) packet.Reason {
	switch {
	case errors.Is(err, api.ErrUnauthenticated):
		return packet.NotAuthorized
	case errors.Is(err, api.ErrClosed), errors.Is(err, context.Canceled):
		return packet.ShuttingDown
	case errors.Is(err, api.ErrNotFound): // its queue has been deleted
		return packet.AdministrativeAction
	}
	reason, _ := refusalOf(err)
	return reason
}
