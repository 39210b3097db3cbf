package setting

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
)

// These are the configs among a topic's KafkaConfigs that publishers are held to.
const (
	TimestampType   = "message.timestamp.type"
	TimestampAfter  = "message.timestamp.after.max.ms"
	TimestampBefore = "message.timestamp.before.max.ms"
	TimestampAround = "message.timestamp.difference.max.ms"
)

// LogAppendTime is the [TimestampType] with which the broker's time replaces a publisher's.
const LogAppendTime = "LogAppendTime"

const maxKafkaConfigs = 16 << 10

var kafkaConfigs = regexp.MustCompile(`^ *([a-z0-9.]+=[[:graph:]]*( +|$))*$`)

// ownSettings are the configs that would do nothing among KafkaConfigs, with the setting for each.
var ownSettings = map[string]string{
	"cleanup.policy": "cleanup", "delete.retention.ms": "delete_retention", "max.compaction.lag.ms": "max_compaction_lag",
	"max.message.bytes": "max_message_bytes", "min.compaction.lag.ms": "min_compaction_lag",
	"retention.bytes": "retention_bytes", "retention.ms": "retention",
}

func checkKafkaConfigs(c api.TopicConfig) error {
	switch {
	case len(c.KafkaConfigs) > maxKafkaConfigs:
		return api.ErrTooLarge.Withf("kafka_configs has %d bytes, past the limit of %d: leave some out", len(c.KafkaConfigs), maxKafkaConfigs)
	case c.KafkaConfigs != "" && !kafkaConfigs.MatchString(c.KafkaConfigs):
		return api.ErrInvalid.Withf(`kafka_configs cannot be %.64q: write it as in "segment.ms=600000 preallocate=true"`, c.KafkaConfigs)
	}
	for pair := range strings.FieldsSeq(c.KafkaConfigs) {
		name, value, _ := strings.Cut(pair, "=")
		if own, ok := ownSettings[name]; ok {
			return api.ErrInvalid.Withf("kafka_configs cannot have %s: give the topic's setting %s instead", name, own)
		}
		if name == "compression.type" && value != "producer" && value != "uncompressed" {
			return api.ErrInvalid.Withf("kafka_configs cannot name a codec: give the topic's setting compression instead")
		}
	}
	return nil
}

// KafkaConfig returns one of a topic's KafkaConfigs, or "" if it has not been given.
func KafkaConfig(c api.TopicConfig, name string) string {
	for pair := range strings.FieldsSeq(c.KafkaConfigs) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value
		}
	}
	return ""
}

// KafkaNumber is [KafkaConfig] for a whole number.
func KafkaNumber(c api.TopicConfig, name string, fallback int64) int64 {
	value := KafkaConfig(c, name)
	if value == "" {
		return fallback
	}
	n, err := strconv.ParseInt(value, 10, 64)
	if err != nil { // it was written through another door than Kafka's
		return fallback
	}
	return n
}

// Timestamps is what a topic makes of those that publishers give.
type Timestamps struct {
	// Replaced says that the broker's time takes their place.
	Replaced bool
	// before and after bound their distance from the broker's time, in milliseconds.
	before, after int64
}

// TimestampsOf returns nil for a topic that takes any as it is.
func TimestampsOf(c api.TopicConfig) *Timestamps {
	if !strings.Contains(c.KafkaConfigs, "message.timestamp.") {
		return nil
	}
	around := KafkaNumber(c, TimestampAround, math.MaxInt64)
	return &Timestamps{KafkaConfig(c, TimestampType) == LogAppendTime, KafkaNumber(c, TimestampBefore, around), KafkaNumber(c, TimestampAfter, around)}
}

// Check refuses a timestamp that is too far from now.
func (t *Timestamps) Check(at, now time.Time) error {
	switch ahead := at.UnixMilli() - now.UnixMilli(); {
	case at.IsZero() || t.Replaced:
	case -ahead > t.before:
		return api.ErrInvalid.Withf("the timestamp is further in the past than the topic's %s of %d: give a later one, or none", TimestampBefore, t.before)
	case ahead > t.after:
		return api.ErrInvalid.Withf("the timestamp is further in the future than the topic's %s of %d: give an earlier one, or none", TimestampAfter, t.after)
	}
	return nil
}
