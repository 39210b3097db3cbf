package amqp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// replyCode says why a channel or a connection is closed.
type replyCode struct {
	number uint16
	name   string
	// hard closes the connection, where the others close a channel.
	hard bool
}

var (
	noRoute            = replyCode{312, "NO_ROUTE", false}
	connectionForced   = replyCode{320, "CONNECTION_FORCED", true}
	accessRefused      = replyCode{403, "ACCESS_REFUSED", false}
	notFound           = replyCode{404, "NOT_FOUND", false}
	resourceLocked     = replyCode{405, "RESOURCE_LOCKED", false}
	preconditionFailed = replyCode{406, "PRECONDITION_FAILED", false}
	frameError         = replyCode{501, "FRAME_ERROR", true}
	commandInvalid     = replyCode{503, "COMMAND_INVALID", true}
	channelError       = replyCode{504, "CHANNEL_ERROR", true}
	unexpectedFrame    = replyCode{505, "UNEXPECTED_FRAME", true}
	resourceError      = replyCode{506, "RESOURCE_ERROR", true}
	notAllowed         = replyCode{530, "NOT_ALLOWED", true}
	notImplemented     = replyCode{540, "NOT_IMPLEMENTED", true}
	internalError      = replyCode{541, "INTERNAL_ERROR", true}
)

// exception is a refusal as the client is told it.
type exception struct {
	replyCode
	text string
	// method is the one that is refused, or zero.
	method methodID
}

func (code replyCode) with(format string, args ...any) *exception {
	return &exception{replyCode: code, text: code.name + " - " + fmt.Sprintf(format, args...)}
}

func (e *exception) Error() string { return e.text }

var errMalformed = frameError.with("cannot decode the frame's fields, or its tables are nested more than %d deep", amqpform.MaxDepth)

// exceptionOf gives one of the broker's refusals the code that RabbitMQ has for its like.
func exceptionOf(err error, method methodID) *exception {
	if e, ok := errors.AsType[*exception](err); ok {
		return &exception{e.replyCode, e.text, method}
	}
	code := preconditionFailed
	switch refusal, refused := errors.AsType[*api.Error](err); {
	case errors.Is(err, api.ErrOutcomeUnknown), errors.Is(err, api.ErrClosed), errors.Is(err, api.ErrUnavailable), errors.Is(err, api.ErrUnauthenticated):
		code = connectionForced
	case !refused || refusal.Is(api.ErrDamaged):
		code = internalError
	case refusal.Is(api.ErrForbidden):
		code = accessRefused
	case refusal.Is(api.ErrNotFound):
		code = notFound
	case refusal.Is(api.ErrDiskFull) && method != basicPublish && method != txCommit:
		code = resourceError
	}
	return exceptionOf(code.with("%v", err), method)
}

// write finishes a channel's or a connection's close.
func (e *exception) write(w writer) writer {
	text := e.text
	if len(text) > amqpform.MaxShort {
		text = text[:amqpform.MaxShort-len("...")] + "..."
	}
	return w.short(e.number).shortString(strings.ToValidUTF8(text, "?")).long(uint32(e.method))
}

// resource is a queue or an exchange, as RabbitMQ's errors name it.
type resource struct{ kind, name, vhost string }

func (r resource) String() string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.kind, r.name, r.vhost)
}

func (c *conn) queueNamed(name string) resource    { return resource{"queue", name, c.vhost} }
func (c *conn) exchangeNamed(name string) resource { return resource{"exchange", name, c.vhost} }

// missing words an [api.ErrNotFound] as RabbitMQ does, and leaves other errors as they are.
func (r resource) missing(err error) error {
	if errors.Is(err, api.ErrNotFound) {
		return notFound.with("no %v", r)
	}
	return err
}

// inequivalent refuses a declaration that differs in a flag or a type.
func inequivalent[T comparable](r resource, what string, received, current T) error {
	if received == current {
		return nil
	}
	return preconditionFailed.with("inequivalent arg '%s' for %v: received '%v' but current is '%v'", what, r, received, current)
}

var errDefaultExchange = accessRefused.with("operation not permitted on the default exchange")

// reservedPrefix starts the names that only the server gives.
const reservedPrefix = "amq."

func (r resource) checkPrefix() error {
	if strings.HasPrefix(r.name, reservedPrefix) {
		return accessRefused.with("%s name '%s' contains reserved prefix 'amq.*'", r.kind, r.name)
	}
	return nil
}
