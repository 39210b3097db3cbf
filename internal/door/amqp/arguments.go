package amqp

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// argument is one that RabbitMQ knows for a queue. It ignores all others, and so does the door.
type argument struct {
	name string
	// check returns what is wrong with a value, in RabbitMQ's words, or "".
	check func(amqpform.Value) string
}

const (
	argumentExpires       = "x-expires"
	argumentTTL           = "x-message-ttl"
	argumentDeadExchange  = "x-dead-letter-exchange"
	argumentDeadKey       = "x-dead-letter-routing-key"
	argumentMaxLength     = "x-max-length"
	argumentMaxBytes      = "x-max-length-bytes"
	argumentMaxPriority   = "x-max-priority"
	argumentOverflow      = "x-overflow"
	argumentSingleActive  = "x-single-active-consumer"
	argumentQueueType     = "x-queue-type"
	argumentDeliveryLimit = "x-delivery-limit"
)

var queueArguments = []argument{
	{argumentExpires, between(1, amqpform.MaxTTL)},
	{argumentTTL, between(0, amqpform.MaxTTL)},
	{argumentDeadExchange, shortText},
	{argumentDeadKey, shortText},
	{"x-dead-letter-strategy", oneOf("invalid_dlx_strategy", "at-most-once", "at-least-once")},
	{argumentMaxLength, between(0, math.MaxInt64)},
	{argumentMaxBytes, between(0, math.MaxInt64)},
	{"x-max-in-memory-length", between(0, math.MaxInt64)},
	{"x-max-in-memory-bytes", between(0, math.MaxInt64)},
	{argumentMaxPriority, between(0, math.MaxUint8)},
	{argumentOverflow, oneOf("invalid_overflow", "drop-head", "reject-publish", "reject-publish-dlx")},
	{"x-queue-mode", queueMode},
	{"x-queue-version", between(1, 2)},
	{argumentSingleActive, boolean},
	{argumentQueueType, oneOf("invalid_queue_type", "classic", "quorum")},
	{argumentDeliveryLimit, between(math.MinInt64, math.MaxInt32-1)},
}

func unacceptable(v amqpform.Value) string { return "{unacceptable_type," + v.TypeName() + "}" }

func between(least, most int64) func(amqpform.Value) string {
	return func(v amqpform.Value) string {
		n, ok := v.Int()
		if !ok {
			return `"expected integer, got ` + v.TypeName() + `"`
		}
		return outOfRange(n, least, most)
	}
}

func outOfRange(n, least, most int64) string {
	switch {
	case n < least && n < 0:
		return fmt.Sprintf("{value_negative,%d}", n)
	case n < least:
		return fmt.Sprintf("{value_zero,%d}", n)
	case n > most && most == amqpform.MaxTTL:
		return fmt.Sprintf("{value_too_large,%d}", n)
	case n > most:
		return fmt.Sprintf("{max_value_exceeded,%d}", n)
	}
	return ""
}

func shortText(v amqpform.Value) string {
	switch {
	case v.Type != amqpform.TypeText:
		return unacceptable(v)
	case len(v.Data) > amqpform.MaxShort:
		return "value_too_long"
	}
	return ""
}

func boolean(v amqpform.Value) string {
	if v.Type != amqpform.TypeBool {
		return unacceptable(v)
	}
	return ""
}

func oneOf(otherwise string, choices ...string) func(amqpform.Value) string {
	return func(v amqpform.Value) string {
		if v.Type == amqpform.TypeText && !slices.Contains(choices, v.Data) {
			return otherwise
		}
		return shortText(v)
	}
}

func queueMode(v amqpform.Value) string {
	return oneOf(`"unsupported queue mode '`+v.Data+`'"`, "default", "lazy")(v)
}

func checkArguments(r resource, given amqpform.Table, known []argument) error {
	for _, a := range known {
		if v, ok := given.Get(a.name); ok && a.check(v) != "" {
			return invalidArgument(r, a.name, a.check(v))
		}
	}
	return nil
}

func invalidArgument(r resource, name, fault string) error {
	return preconditionFailed.with("invalid arg '%s' for %v: %s", name, r, fault)
}

func invalidType(r resource, name string, v amqpform.Value) error {
	return preconditionFailed.with("invalid type '%s' for arg '%s' in %v", v.TypeName(), name, r)
}

// knownArguments returns those that a queue has to remember.
func knownArguments(given amqpform.Table) (known amqpform.Table) {
	for _, a := range queueArguments {
		if v, ok := given.Get(a.name); ok {
			known = known.With(a.name, v)
		}
	}
	return known
}

// configOf returns the settings that a queue's arguments stand for.
func configOf(r resource, arguments amqpform.Table) (api.QueueConfig, error) {
	c := api.QueueConfig{Kind: api.KindClassic}
	if v, given := arguments.Get(argumentDeadExchange); given && v.Type != amqpform.TypeText {
		return c, invalidType(r, argumentDeadExchange, v)
	}
	if err := checkArguments(r, arguments, queueArguments); err != nil {
		return c, err
	}
	number := func(name string) (int64, bool) {
		v, _ := arguments.Get(name)
		return v.Int()
	}
	if n, given := number(argumentExpires); given {
		c.ExpiresAfter = amqpform.TTL(n)
	}
	if n, given := number(argumentTTL); given {
		c.TTL = amqpform.TTL(n)
	}
	if n, given := number(argumentDeliveryLimit); given && n >= 0 {
		c.MaxAttempts = int(n) + 1
	}
	if v, _ := arguments.Get(argumentSingleActive); v.IsTrue() {
		c.Access = api.AccessExclusive
	}
	priority, _ := number(argumentMaxPriority)
	c.MaxPriority = int(priority)
	setLimits(&c, arguments)
	return c, setDeadLetter(r, &c.DeadLetter, arguments)
}

var overflows = map[string]api.Overflow{"reject-publish": api.OverflowReject, "reject-publish-dlx": api.OverflowDropNewest}

func setLimits(c *api.QueueConfig, arguments amqpform.Table) {
	length, hasLength := arguments.Get(argumentMaxLength)
	bytes, hasBytes := arguments.Get(argumentMaxBytes)
	if !hasLength && !hasBytes {
		return
	}
	overflow, _ := arguments.Get(argumentOverflow)
	c.Overflow = cmp.Or(overflows[overflow.Data], api.OverflowDropOldest)
	c.MaxMessages, _ = length.Int()
	c.MaxBytes, _ = bytes.Int()
	// No setting says that nothing may wait, and these come nearest.
	switch none := (hasLength && c.MaxMessages == 0) || (hasBytes && c.MaxBytes == 0); {
	case none && c.Overflow == api.OverflowDropOldest:
		c.TTL = amqpform.TTL(0)
	case none:
		c.MaxMessages, c.MaxBytes = 1, 1
	}
}

func setDeadLetter(r resource, d *api.DeadLetter, arguments amqpform.Table) error {
	exchange, hasExchange := arguments.Get(argumentDeadExchange)
	key, hasKey := arguments.Get(argumentDeadKey)
	switch {
	case hasKey && !hasExchange:
		return invalidArgument(r, argumentDeadKey, "routing_key_but_no_dlx_defined")
	case hasKey:
		var target api.Message
		broker.Address(&target, exchange.Data, key.Data)
		*d = api.DeadLetter{Queue: target.Queue, Topic: target.Topic, On: setting.DeadReasons}
	case hasExchange:
		*d = api.DeadLetter{Exchange: cmp.Or(exchange.Data, api.DefaultExchange), On: setting.DeadReasons}
	}
	return nil
}

// compareSettings holds arguments against a queue that no AMQP client has declared.
func compareSettings(r resource, arguments amqpform.Table, current api.QueueConfig) error {
	asked, err := configOf(r, arguments)
	if err != nil {
		return err
	}
	asked.Kind = ""
	if differences := setting.Queue.Contradicted(current, asked); len(differences) > 0 {
		return preconditionFailed.with("inequivalent arg for %v: it was not declared over AMQP, and differs in %s", r, strings.Join(differences, ", "))
	}
	return nil
}

// compareArgument takes integers of any width for the same.
func compareArgument(r resource, name string, received, current amqpform.Table) error {
	a, hasA := received.Get(name)
	b, hasB := current.Get(name)
	if name == argumentQueueType { // they are all the same here
		return nil
	}
	_, isIntA := a.Int()
	_, isIntB := b.Int()
	alike := a.Type == b.Type || (isIntA && isIntB)
	if hasA == hasB && alike && a.Literal() == b.Literal() {
		return nil
	}
	plainA, _ := a.Plain()
	plainB, _ := b.Plain()
	word := func(v amqpform.Value, given bool) string {
		text, _ := v.Plain()
		switch {
		case !given:
			return "none"
		case hasA && hasB && plainA != plainB:
			return "'" + text + "'"
		}
		return fmt.Sprintf("the value '%s' of type '%s'", text, v.TypeName())
	}
	return preconditionFailed.with("inequivalent arg '%s' for %v: received %s but current is %s", name, r, word(a, hasA), word(b, hasB))
}
