package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
)

var topicDefaults = api.TopicConfig{
	Partitions:     3,
	Retention:      7 * 24 * time.Hour,
	RetentionBytes: api.None,
	Compression:    api.CompressionNone,
}

var compressions = []api.Compression{api.CompressionNone, api.CompressionLZ4, api.CompressionZstd, api.CompressionSnappy, api.CompressionGzip}

// resolveTopic fills in a topic's settings from defaults, and checks them.
func resolveTopic(c, defaults api.TopicConfig, limits api.Limits) (api.TopicConfig, error) {
	c.Partitions = cmp.Or(c.Partitions, min(defaults.Partitions, limits.Partitions))
	c.Retention = cmp.Or(c.Retention, defaults.Retention)
	c.RetentionBytes = cmp.Or(c.RetentionBytes, defaults.RetentionBytes)
	c.KeyLevel = cmp.Or(c.KeyLevel, defaults.KeyLevel)
	c.Compression = cmp.Or(c.Compression, defaults.Compression)
	switch {
	case c.Partitions < 1:
		return c, api.ErrInvalid.Withf("partitions cannot be %d: it must be at least 1", c.Partitions)
	case c.Partitions > limits.Partitions:
		return c, api.ErrTooLarge.Withf("partitions cannot be %d, which is past the limit of %d: ask for fewer, or raise the limit", c.Partitions, limits.Partitions)
	case c.Retention < api.None:
		return c, api.ErrInvalid.Withf("retention cannot be %v: it must not be negative", c.Retention)
	case c.RetentionBytes < api.None:
		return c, api.ErrInvalid.Withf("retention_bytes cannot be %d: it must not be negative", c.RetentionBytes)
	case c.KeyLevel < 0 || c.KeyLevel > limits.TopicLevels:
		return c, api.ErrInvalid.Withf("key_level cannot be %d: it counts a topic's levels, from 1 to %d", c.KeyLevel, limits.TopicLevels)
	case !slices.Contains(compressions, c.Compression):
		return c, api.ErrInvalid.Withf("compression cannot be %.64q: use one of none, lz4, zstd, snappy, gzip", c.Compression)
	}
	return c, nil
}

// topicDifferences names the settings of a topic that differ from those given. One
// that is zero is not given.
func topicDifferences(current, given api.TopicConfig) (names []string) {
	for name, same := range map[string]bool{
		"partitions":      current.Partitions == cmp.Or(given.Partitions, current.Partitions),
		"retention":       current.Retention == cmp.Or(given.Retention, current.Retention),
		"retention_bytes": current.RetentionBytes == cmp.Or(given.RetentionBytes, current.RetentionBytes),
		"key_level":       current.KeyLevel == cmp.Or(given.KeyLevel, current.KeyLevel),
		"compression":     current.Compression == cmp.Or(given.Compression, current.Compression),
	} {
		if !same {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (n namespace) planTopic(name string, config api.TopicConfig) (*machine.CreateTopicOp, error) {
	ref, err := n.ref()
	if err != nil {
		return nil, err
	}
	if first, _, found := strings.Cut(name, "/"); found && first != "" {
		return nil, api.ErrInvalid.Withf("a created topic has one level, and %.256q has more: create %.256q, which stores every topic under it too", name, first)
	}
	if err := n.b.checkPlainName("topic", name); err != nil {
		return nil, err
	}
	config, err = resolveTopic(config, n.b.options.TopicDefaults, n.b.options.Limits)
	return &machine.CreateTopicOp{Namespace: ref, Name: strings.Clone(name), Config: config}, err
}

func (n namespace) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	op, err := n.planTopic(name, config)
	if err == nil {
		err = n.b.shard.Do(ctx, op)
	}
	if err != nil {
		return nil, err
	}
	return topicHandle{n, name}, nil
}

func (n namespace) EnsureTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	op, err := n.planTopic(name, config)
	if err != nil {
		return nil, err
	}
	for h := (topicHandle{n, name}); ; {
		_, current, err := h.find(ctx)
		if err == nil {
			err = mismatch("topic", name, topicDifferences(current, config))
		} else if errors.Is(err, api.ErrNotFound) {
			err = n.b.shard.Do(ctx, op)
		}
		if err == nil {
			return h, nil
		}
		if !errors.Is(err, api.ErrExists) {
			return nil, err
		}
	}
}

func (h topicHandle) Alter(ctx context.Context, change func(*api.TopicConfig) error) error {
	for {
		_, from, err := h.find(ctx)
		if err != nil {
			return err
		}
		to := from
		if err := change(&to); err != nil {
			return err
		}
		to, err = h.b.ResolveTopic(h.name, from, to)
		if err != nil {
			return err
		}
		if err := h.b.shard.Do(ctx, &machine.AlterTopicOp{Namespace: h.namespace.name, Name: h.name, From: from, To: to}); !machine.IsStale(err) {
			return err
		}
	}
}
