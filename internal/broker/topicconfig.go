package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/codec"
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

func codeTopicConfig(c *codec.Coder, t *api.TopicConfig) {
	codec.Nested(c, func(c *codec.Coder) {
		codec.Int(c, &t.Partitions)
		codec.Int(c, &t.Retention)
		codec.Int(c, &t.RetentionBytes)
		codec.Int(c, &t.KeyLevel)
		codec.String(c, &t.Compression)
	})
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

func (n namespace) planTopic(name string, config api.TopicConfig) (*createTopicOp, error) {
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
	return &createTopicOp{ref, strings.Clone(name), config}, err
}

func (n namespace) CreateTopic(ctx context.Context, name string, config api.TopicConfig) (api.Topic, error) {
	op, err := n.planTopic(name, config)
	if err == nil {
		err = n.b.do(ctx, op)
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
			err = n.b.do(ctx, op)
		}
		if err == nil {
			return h, nil
		}
		if !errors.Is(err, api.ErrExists) {
			return nil, err
		}
	}
}

type createTopicOp struct {
	space  spaceRef
	name   string
	config api.TopicConfig
}

func (*createTopicOp) kind() opKind { return opCreateTopic }

func (op *createTopicOp) code(c *codec.Coder) {
	op.space.code(c)
	codec.String(c, &op.name)
	codeTopicConfig(c, &op.config)
}

func (op *createTopicOp) apply(m *machine) error {
	s, err := m.ensureSpace(op.space)
	if err != nil {
		return err
	}
	if _, exists := s.topics.Get(op.name); exists {
		return api.ErrExists.Withf("topic %q already exists: open or alter it, or choose another name", op.name)
	}
	m.lastLog++
	m.openTopic(&topic{id: m.lastLog, name: op.name, space: s}, op.config)
	return nil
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
		if to, err = h.b.ResolveTopic(h.name, from, to); err != nil {
			return err
		}
		if err := h.b.do(ctx, &alterTopicOp{h.namespace.name, h.name, from, to}); !isStale(err) {
			return err
		}
	}
}

// alterTopicOp changes a topic's settings, if they are still as they were read.
type alterTopicOp struct {
	space, name string
	from, to    api.TopicConfig
}

func (*alterTopicOp) kind() opKind { return opAlterTopic }

func (op *alterTopicOp) code(c *codec.Coder) {
	codec.String(c, &op.space)
	codec.String(c, &op.name)
	codeTopicConfig(c, &op.from)
	codeTopicConfig(c, &op.to)
}

func (op *alterTopicOp) apply(m *machine) error {
	t, err := m.space(op.space).topic(op.name)
	if err != nil || t.config != op.from {
		return errStale
	}
	if m.openTopic(t, op.to); op.to.Partitions > op.from.Partitions {
		m.topicGrew(t)
	}
	return nil
}
