package machine_test

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/storage/record"
)

func init() { operations["audited"] = audited }

// audited takes the event's value, and then any other command.
func audited(d *driver, c *command) machine.Op {
	op := &machine.AuditedOp{Event: machine.AuditEvent{Topic: api.AuditTopic + "/test", Value: []byte(c.word()), Trail: setting.Topic.Defaults()}}
	op.Event.Trail.Partitions, op.Event.Trail.Retention = 1, time.Duration(c.numberOr("hours", 1))*time.Hour
	if name := c.text("of"); name != "" {
		op.Op = operations[name](d, c)
	}
	return op
}

// expiry is that of a token, or zero.
func expiry(c *command) record.Time {
	if !c.has("expires") {
		return 0
	}
	return origin.Add(c.duration("expires"))
}
