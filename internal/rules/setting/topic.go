package setting

import (
	"time"

	"github.com/fanlog/fanlog/api"
)

type topic = api.TopicConfig

// Topic has the settings of a created topic.
var Topic = Table[topic]{{
	Name: "partitions", Help: "how many partitions; they can grow, but never shrink", Least: 1,
	Field: number(Count, func(c *topic) *int { return &c.Partitions }, 3),
}, {
	Name: "retention", Help: "how long messages are kept", Off: "for ever", Deletes: true,
	Field: number(Duration, func(c *topic) *time.Duration { return &c.Retention }, 7*24*time.Hour),
}, {
	Name: "retention_bytes", Help: "the most bytes that each partition keeps", Off: "no limit", Deletes: true,
	Field: number(Size, func(c *topic) *int64 { return &c.RetentionBytes }, api.None),
}, {
	Name: "key_level", Help: "use this level of the topic, counted from 1, as the key of a message that has none",
	Field: number(Count, func(c *topic) *int { return &c.KeyLevel }, 0),
}, {
	Name: "compression", Within: "config", Help: "how new messages are compressed on disk",
	Field: text(func(c *topic) *api.Compression { return &c.Compression },
		api.CompressionNone, api.CompressionLZ4, api.CompressionZstd, api.CompressionSnappy, api.CompressionGzip),
}, {
	Name: "cleanup", Help: "remove old messages by retention, by compaction, or both",
	Field: text(func(c *topic) *api.Cleanup { return &c.Cleanup }, api.CleanupDelete, api.CleanupCompact, api.CleanupCompactDelete),
}, {
	Name: "delete_retention", Help: "how long compaction keeps a tombstone", Off: "none",
	Field: number(Duration, func(c *topic) *time.Duration { return &c.DeleteRetention }, 24*time.Hour),
}, {
	Name: "min_compaction_lag", Help: "the minimum age at which compaction removes a message", Off: "none",
	Field: number(Duration, func(c *topic) *time.Duration { return &c.MinCompactionLag }, 0),
}, {
	Name: "max_compaction_lag", Help: "the age by which compaction removes a replaced message", Off: "no limit",
	Field: number(Duration, func(c *topic) *time.Duration { return &c.MaxCompactionLag }, 0),
}, {
	Name: "max_message_bytes", Help: "the largest size of a message's key, value and headers together", Off: "no limit",
	Field: number(Size, func(c *topic) *int64 { return &c.MaxMessageBytes }, 0),
}, {
	Name: "kafka_configs", Help: "Kafka's other topic configs, as name=value with spaces between",
	Field: text(func(c *topic) *string { return &c.KafkaConfigs }),
}}

// ResolveTopic fills in a topic's settings from resolved defaults, and checks them.
func ResolveTopic(c, defaults api.TopicConfig, limits api.Limits) (api.TopicConfig, error) {
	defaults.Partitions = min(defaults.Partitions, limits.Partitions)
	Topic.fill(&c, &defaults)
	switch {
	case c.Partitions > limits.Partitions:
		return c, api.ErrTooLarge.Withf("partitions cannot be %d, which is past the limit of %d: ask for fewer, or raise the limit", c.Partitions, limits.Partitions)
	case c.KeyLevel < 0 || c.KeyLevel > limits.TopicLevels:
		return c, api.ErrInvalid.Withf("key_level cannot be %d: it counts a topic's levels, from 1 to %d", c.KeyLevel, limits.TopicLevels)
	case c.MaxCompactionLag > 0 && c.MaxCompactionLag < c.MinCompactionLag:
		return c, api.ErrInvalid.Withf("max_compaction_lag (%v) is less than min_compaction_lag (%v): raise the one, or lower the other", c.MaxCompactionLag, c.MinCompactionLag)
	}
	if err := checkKafkaConfigs(c); err != nil {
		return c, err
	}
	return c, Topic.check(&c)
}
