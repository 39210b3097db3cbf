package kafka

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	rules "github.com/fanlog/fanlog/internal/rules/setting"
)

// kept is a setting that has no field of its own, and so is stored in a topic's KafkaConfigs.
// Parse returns a value as it is to be shown, or "" if it is not valid.
func kept(name string, kind kmsg.ConfigType, fallback, takes string, parse func(string) string) setting {
	return setting{
		name: name, kind: kind, fallback: fallback, takes: takes,
		get: func(c api.TopicConfig) string { return rules.KafkaConfig(c, name) },
		set: func(c *api.TopicConfig, value string) bool {
			parsed := parse(value)
			keep(c, name, parsed)
			return value == "" || parsed != ""
		},
	}
}

func keptInt(name string, least, fallback int64) setting {
	return keptWhole(name, kmsg.ConfigTypeInt, least, math.MaxInt32, fallback)
}

func keptLong(name string, least, fallback int64) setting {
	return keptWhole(name, kmsg.ConfigTypeLong, least, math.MaxInt64, fallback)
}

func keptWhole(name string, kind kmsg.ConfigType, least, most, fallback int64) setting {
	return kept(name, kind, strconv.FormatInt(fallback, 10), fmt.Sprintf("a whole number from %d to %d", least, most), func(value string) string {
		n, err := strconv.ParseInt(value, 10, 64)
		if err != nil || n < least || n > most {
			return ""
		}
		return strconv.FormatInt(n, 10)
	})
}

func keptRatio(name, fallback string) setting {
	return kept(name, kmsg.ConfigTypeDouble, fallback, "a number from 0 to 1", func(value string) string {
		if ratio, err := strconv.ParseFloat(value, 64); err == nil && ratio >= 0 && ratio <= 1 {
			return value
		}
		return ""
	})
}

// keptWord is one of the choices, in any case. The first is its fallback.
func keptWord(name string, choices ...string) setting {
	return kept(name, kmsg.ConfigTypeString, choices[0], "only "+strings.Join(choices, " or "), func(value string) string {
		if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
			return choices[i]
		}
		return ""
	})
}

func keptFlag(name string, choices ...string) setting {
	s := keptWord(name, choices...)
	s.kind = kmsg.ConfigTypeBoolean
	return s
}

func keptText(name string, kind kmsg.ConfigType, fallback string) setting {
	return kept(name, kind, fallback, "any text", func(value string) string { return strings.Join(strings.Fields(value), "") })
}

// keep stores a setting's value, or for "" forgets it.
func keep(c *api.TopicConfig, name, value string) {
	pairs := slices.DeleteFunc(strings.Fields(c.KafkaConfigs), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	if value != "" {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	c.KafkaConfigs = strings.Join(pairs, " ")
}
