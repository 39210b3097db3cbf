package kafka

import (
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
)

var (
	errConfig      = errors.New("invalid setting")
	errResource    = errors.New("only topics have settings that this door can change")
	errOnlyChecked = errors.New("the change was only to be checked")
)

var configCodes = topicCodes.but(codes{
	{errResource, kerr.InvalidRequest},
	{errConfig, kerr.InvalidConfig},
	{api.ErrInvalid, kerr.InvalidConfig},
	{api.ErrTooLarge, kerr.InvalidConfig},
})

// setting is a topic's, by Kafka's name for it.
type setting struct {
	name string
	kind kmsg.ConfigType
	get  func(api.TopicConfig) string
	// set takes "" for the default. It is nil for a setting with one possible value.
	set func(c *api.TopicConfig, value string) (ok bool)
	// takes says what set does.
	takes string
}

const minInSync = "min.insync.replicas"

var settings = []setting{
	fixed("cleanup.policy", kmsg.ConfigTypeList, "delete"),
	{
		name: "compression.type", kind: kmsg.ConfigTypeString, takes: "uncompressed, producer, gzip, snappy, lz4 or zstd",
		get: func(c api.TopicConfig) string {
			if c.Compression == api.CompressionNone {
				return "uncompressed"
			}
			return string(c.Compression)
		},
		set: func(c *api.TopicConfig, value string) bool {
			c.Compression = api.Compression(value)
			if value == "uncompressed" || value == "producer" {
				c.Compression = api.CompressionNone
				return true
			}
			return slices.Contains([]string{"", "gzip", "snappy", "lz4", "zstd"}, value)
		},
	},
	fixed("message.timestamp.type", kmsg.ConfigTypeString, "CreateTime"),
	fixed(minInSync, kmsg.ConfigTypeInt, "1"),
	limit("retention.bytes", 1, func(c *api.TopicConfig) *int64 { return &c.RetentionBytes }),
	limit("retention.ms", time.Millisecond, func(c *api.TopicConfig) *time.Duration { return &c.Retention }),
}

func fixed(name string, kind kmsg.ConfigType, value string) setting {
	return setting{name: name, kind: kind, takes: "only " + value, get: func(api.TopicConfig) string { return value }}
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

// applySetting sets one, or with no value gives it its default. It refuses those
// that the broker does not have, rather than pretend to follow them.
func (c *conn) applySetting(config *api.TopicConfig, name string, value *string) error {
	// A majority has each acknowledged record, whatever is asked for.
	if least, _ := strconv.ParseUint(strings.TrimSpace(orEmpty(value)), 10, 8); name == minInSync && least > 1 && c.hasNodes(2*int(least)-2) {
		return nil
	}
	var names []string
	for _, s := range settings {
		names = append(names, s.name)
		if s.name != name {
			continue
		}
		text := strings.TrimSpace(orEmpty(value))
		if (s.set != nil && s.set(config, text)) || (s.set == nil && (text == "" || text == s.get(*config))) {
			return nil
		}
		return fmt.Errorf("%w: %s cannot be %.64q: it takes %s", errConfig, name, text, s.takes)
	}
	return fmt.Errorf("%w: fanlog's topics have no %.64q: leave it out, or use one of %s", errConfig, name, strings.Join(names, ", "))
}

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
