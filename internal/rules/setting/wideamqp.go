package setting

import (
	"cmp"
	"fmt"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

const (
	deleteItYourself = "delete the queue yourself, or " + slice.OneShard
	noWaitingPulls   = "a message is stored before a consumer is called for it"
)

// ErrExclusiveWhenWide refuses an AMQP queue that ends with its connection.
var ErrExclusiveWhenWide = slice.Refuse("exclusive queues", "a shard that fails could not end one in the others", "use direct reply-to for answers, or "+deleteItYourself)

// CheckWideAMQPQueue refuses, in AMQP's words, a declaration that so many slices cannot honour. That may be nil.
func CheckWideAMQPQueue(d *api.AMQPDeclaration, c *api.QueueConfig, width int) error {
	is := func(argument, value string) bool { return fmt.Sprint(d.Arguments[argument]) == value }
	checkArgument := func(name string, limit int64) error {
		if d.Arguments[name] == nil {
			return nil
		}
		return CheckDivisible(name, limit, width)
	}
	switch {
	case width <= 1 || d == nil:
	case d.AutoDelete:
		return slice.Refuse("auto-delete queues", "no one shard knows that the last consumer has gone", deleteItYourself)
	case d.Arguments["x-expires"] != nil:
		return slice.Refuse("x-expires", "no one shard knows that the queue is unused", deleteItYourself)
	case is("x-single-active-consumer", "true"):
		return slice.Refuse("x-single-active-consumer", "each shard would choose a consumer of its own", `use a queue with order "key", or `+slice.OneShard)
	case is("x-max-length", "0") || is("x-max-length-bytes", "0"):
		return slice.Refuse("x-max-length or x-max-length-bytes at 0", noWaitingPulls, fmt.Sprintf("give at least %d, or %s", width, slice.OneShard))
	default:
		return cmp.Or(CheckWideAMQPTTL("x-message-ttl", c.TTL, width), checkArgument("x-max-length", c.MaxMessages), checkArgument("x-max-length-bytes", c.MaxBytes))
	}
	return nil
}

// CheckWideAMQPTTL refuses one of no milliseconds, with which a message is only for a consumer that waits for it.
func CheckWideAMQPTTL(name string, ttl time.Duration, width int) error {
	if width <= 1 || ttl <= 0 || ttl >= time.Millisecond {
		return nil
	}
	return slice.Refuse(name+" at 0", noWaitingPulls, "give it some time, or "+slice.OneShard)
}
