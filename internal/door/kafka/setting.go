package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	rules "github.com/fanlog/fanlog/internal/rules/setting"
)

var (
	errConfig      = errors.New("invalid setting")
	errResource    = errors.New("only topics' settings can be changed over Kafka's protocol")
	errOnlyChecked = errors.New("the change was only to be checked")
)

var configCodes = adminCodes.but(codes{
	{errResource, kerr.InvalidRequest},
	{errConfig, kerr.InvalidConfig},
	{api.ErrInvalid, kerr.InvalidConfig},
	{api.ErrTooLarge, kerr.InvalidConfig},
})

// setting is a topic's, by Kafka's name for it.
type setting struct {
	name string
	kind kmsg.ConfigType
	// get returns "" for one that has been left at its fallback.
	get      func(api.TopicConfig) string
	fallback string
	// set takes "" for the default.
	set func(c *api.TopicConfig, value string) (ok bool)
	// takes says what set does.
	takes string
}

// The settings that the door looks at by name.
const (
	compressionType = "compression.type"
	maxMessageBytes = "max.message.bytes"
	minInSync       = "min.insync.replicas"
)

const uncompressed = "uncompressed"

// settings has every topic config of Kafka 2.8 to 4.1.
var settings = []setting{
	// The broker follows these, on every door.
	{
		name: "cleanup.policy", kind: kmsg.ConfigTypeList, takes: "delete, compact, or both with a comma",
		get: func(c api.TopicConfig) string { return string(c.Cleanup) }, set: setCleanup,
	},
	period("delete.retention.ms", 0, 86_400_000, func(c *api.TopicConfig) *time.Duration { return &c.DeleteRetention }),
	period("max.compaction.lag.ms", 1, math.MaxInt64, func(c *api.TopicConfig) *time.Duration { return &c.MaxCompactionLag }),
	period("min.compaction.lag.ms", 0, 0, func(c *api.TopicConfig) *time.Duration { return &c.MinCompactionLag }),
	{
		name: compressionType, kind: kmsg.ConfigTypeString, fallback: "producer", takes: "producer, uncompressed, gzip, snappy, lz4 or zstd",
		get: getCompression, set: setCompression,
	},
	limit("retention.bytes", 1, func(c *api.TopicConfig) *int64 { return &c.RetentionBytes }),
	limit("retention.ms", time.Millisecond, func(c *api.TopicConfig) *time.Duration { return &c.Retention }),
	{
		name: maxMessageBytes, kind: kmsg.ConfigTypeInt, takes: "a whole number from 0", // describeSettings knows its fallback
		get: getMaxMessageBytes, set: setMaxMessageBytes,
	},
	keptWord(rules.TimestampType, "CreateTime", rules.LogAppendTime),
	keptLong(rules.TimestampAfter, 0, math.MaxInt64),
	keptLong(rules.TimestampBefore, 0, math.MaxInt64),
	keptLong(rules.TimestampAround, 0, math.MaxInt64),

	// The broker always does as much as these can ask for.
	keptInt(minInSync, 1, 1),
	keptLong("flush.messages", 1, math.MaxInt64),
	keptLong("flush.ms", 0, math.MaxInt64),
	keptFlag("unclean.leader.election.enable", "false", "true"),

	// There is no other storage than the nodes' own.
	keptFlag("remote.storage.enable", "false"),

	// These only tune what Kafka has inside.
	keptInt("compression.gzip.level", -1, -1),
	keptInt("compression.lz4.level", 1, 9),
	keptInt("compression.zstd.level", -131_072, 3),
	keptLong("file.delete.delay.ms", 0, 60_000),
	keptText("follower.replication.throttled.replicas", kmsg.ConfigTypeList, ""),
	keptInt("index.interval.bytes", 0, 4096),
	keptText("leader.replication.throttled.replicas", kmsg.ConfigTypeList, ""),
	keptLong("local.retention.bytes", -2, -2),
	keptLong("local.retention.ms", -2, -2),
	keptFlag("message.downconversion.enable", "true", "false"),
	keptText("message.format.version", kmsg.ConfigTypeString, "3.0-IV1"),
	keptRatio("min.cleanable.dirty.ratio", "0.5"),
	keptFlag("preallocate", "false", "true"),
	keptFlag("remote.log.copy.disable", "false", "true"),
	keptFlag("remote.log.delete.on.disable", "false", "true"),
	keptInt("segment.bytes", 14, 1<<30),
	keptInt("segment.index.bytes", 4, 10<<20),
	keptLong("segment.jitter.ms", 0, 0),
	keptLong("segment.ms", 1, 604_800_000),
}

// setCleanup takes the policies in any order.
func setCleanup(c *api.TopicConfig, value string) bool {
	policies := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
	slices.Sort(policies)
	c.Cleanup = api.Cleanup(strings.Join(slices.Compact(policies), ","))
	return value == "" || c.Cleanup == api.CleanupDelete || c.Cleanup.Compacts()
}

// period is one of compaction's, in milliseconds. Kafka's largest number is for ever.
func period(name string, least, fallback int64, field func(*api.TopicConfig) *time.Duration) setting {
	const longest = math.MaxInt64 / time.Millisecond * time.Millisecond
	return setting{
		name: name, kind: kmsg.ConfigTypeLong, fallback: strconv.FormatInt(fallback, 10), takes: fmt.Sprintf("a whole number from %d", least),
		get: func(c api.TopicConfig) string {
			millis := max(*field(&c), 0).Milliseconds()
			if *field(&c) >= longest {
				millis = math.MaxInt64
			}
			if *field(&c) == 0 || millis == fallback {
				return ""
			}
			return strconv.FormatInt(millis, 10)
		},
		set: func(c *api.TopicConfig, value string) bool {
			n, err := strconv.ParseInt(value, 10, 64)
			switch {
			case value == "":
				*field(c) = 0
			case err != nil || n < least:
				return false
			case n == 0 || (n == math.MaxInt64 && fallback == math.MaxInt64):
				*field(c) = api.None
			default:
				*field(c) = time.Duration(min(n, longest.Milliseconds())) * time.Millisecond
			}
			return true
		},
	}
}

func getMaxMessageBytes(c api.TopicConfig) string {
	if c.MaxMessageBytes <= 0 {
		return ""
	}
	return strconv.FormatInt(min(c.MaxMessageBytes, math.MaxInt32), 10)
}

func setMaxMessageBytes(c *api.TopicConfig, value string) bool {
	if value == "" {
		c.MaxMessageBytes = 0
		return true
	}
	n, err := strconv.ParseInt(value, 10, 32)
	c.MaxMessageBytes = max(n, 1) // to the broker, 0 means the default
	return err == nil && n >= 0
}

func getCompression(c api.TopicConfig) string {
	if c.Compression == api.CompressionNone {
		return rules.KafkaConfig(c, compressionType)
	}
	return string(c.Compression)
}

// setCompression stores "producer" and "uncompressed" alike. They differ in what consumers are sent.
func setCompression(c *api.TopicConfig, value string) bool {
	c.Compression = api.Compression(value)
	keep(c, compressionType, "")
	switch value {
	case uncompressed:
		keep(c, compressionType, value)
		fallthrough
	case "producer":
		c.Compression = api.CompressionNone
		return true
	}
	return slices.Contains([]string{"", "gzip", "snappy", "lz4", "zstd"}, value)
}

// limit is a number of units, or -1 for no limit.
func limit[T ~int64](name string, unit T, field func(*api.TopicConfig) *T) setting {
	return setting{
		name: name, kind: kmsg.ConfigTypeLong, takes: "a whole number, or -1 for no limit",
		get: func(c api.TopicConfig) string {
			if *field(&c) == api.None {
				return "-1"
			}
			return strconv.FormatInt(int64(*field(&c)/unit), 10)
		},
		set: func(c *api.TopicConfig, value string) bool {
			n, err := strconv.ParseInt(value, 10, 64)
			switch {
			case value == "":
				*field(c) = 0
			case err != nil || n < -1:
				return false
			case n == -1 || T(n) > math.MaxInt64/unit:
				*field(c) = api.None
			default:
				*field(c) = T(max(n, 1)) * unit // to the broker, 0 means the default
			}
			return true
		},
	}
}

func findSetting(name string) (setting, error) {
	if i := slices.IndexFunc(settings, func(s setting) bool { return s.name == name }); i >= 0 {
		return settings[i], nil
	}
	return setting{}, fmt.Errorf("%w: Apache Kafka's topics have no %.64q: check its spelling, or leave it out", errConfig, name)
}

func (s setting) valueIn(config api.TopicConfig) string { return cmp.Or(s.get(config), s.fallback) }

// applySetting sets one, or with no value gives it its default.
func (c *conn) applySetting(config *api.TopicConfig, name string, value *string) error {
	s, err := findSetting(name)
	if err != nil {
		return err
	}
	text := strings.TrimSpace(orEmpty(value))
	if !s.set(config, text) {
		return fmt.Errorf("%w: %s cannot be %.64q: it takes %s", errConfig, name, text, s.takes)
	}
	return c.checkPromise(*config, name)
}

// checkPromise refuses a setting that asks for more than this broker can give.
func (c *conn) checkPromise(config api.TopicConfig, name string) error {
	asked, largest := rules.KafkaNumber(config, name, 0), c.server.broker.Limits().ValueBytes
	switch {
	case name == minInSync && !c.hasNodes(2*int(min(asked, math.MaxInt16))-2):
		return fmt.Errorf("%w: %s cannot be %d: a record is acknowledged once a majority of the nodes has it, and a majority is fewer than that", errConfig, name, asked)
	case name == maxMessageBytes && config.MaxMessageBytes > int64(largest)+batchOverhead:
		return fmt.Errorf("%w: %s cannot be %d, which is past the broker's limit value_bytes of %d: ask for less, or raise that", errConfig, name, config.MaxMessageBytes, largest)
	}
	return nil
}

// batchOverhead is what people add to a round size for the framing of a batch, at most.
const batchOverhead = 4 << 10

// alterTopic changes a topic's settings, or only checks that it could.
func (c *conn) alterTopic(name string, onlyCheck bool, change func(*api.TopicConfig) error) error {
	t, err := c.broker().Topic(c.ctx, name)
	if err != nil {
		return err
	}
	err = t.Alter(c.ctx, func(config *api.TopicConfig) error {
		if err := change(config); err != nil || !onlyCheck {
			return err
		}
		if _, err := c.broker().ResolveTopic(name, *config); err != nil {
			return err
		}
		return errOnlyChecked
	})
	if errors.Is(err, errOnlyChecked) {
		return nil
	}
	return err
}
