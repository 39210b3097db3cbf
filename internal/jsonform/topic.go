package jsonform

import (
	"cmp"
	"math"
	"time"

	"github.com/fanlog/fanlog/api"
)

// TopicConfig is the shape of [api.TopicConfig]. A nil field is not given.
// Two settings have two spellings, which must agree if both are given.
type TopicConfig struct {
	Partitions     *int         `json:"partitions,omitempty" doc:"They can grow, but never shrink (3)."`
	NumPartitions  *int         `json:"num_partitions,omitempty" doc:"Another name for partitions." writeOnly:"true"`
	Retention      *Duration    `json:"retention,omitempty" doc:"How long messages can be read (7d); 0 means for ever."`
	RetentionHours *float64     `json:"retention_hours,omitempty" doc:"The retention, in hours."`
	RetentionBytes *Size        `json:"retention_bytes,omitempty" doc:"Of each partition; 0 means no limit."`
	KeyLevel       *int         `json:"key_level,omitempty" doc:"The level of its topic, from 1, that keys a message without a key."`
	Config         TopicStorage `json:"config,omitzero"`
}

// TopicStorage says how a topic's messages are stored.
type TopicStorage struct {
	Compression *api.Compression `json:"compression,omitempty" enum:"none,lz4,zstd,snappy,gzip"`
}

// FromTopicConfig returns the shape of c, without the settings that are zero.
func FromTopicConfig(c api.TopicConfig) TopicConfig {
	return TopicConfig{
		Partitions: setting(c.Partitions), Retention: settingOrNone(Duration(c.Retention)),
		RetentionBytes: settingOrNone(Size(c.RetentionBytes)), KeyLevel: setting(c.KeyLevel),
		Config: TopicStorage{setting(c.Compression)},
	}
}

// API returns the settings, with those not given left to the broker.
func (c TopicConfig) API() (api.TopicConfig, error) {
	var config api.TopicConfig
	err := c.Apply(&config)
	return config, err
}

// Apply changes only the settings that are given. It suits [api.Topic.Alter].
func (c TopicConfig) Apply(to *api.TopicConfig) error {
	if c.Partitions != nil && c.NumPartitions != nil && *c.Partitions != *c.NumPartitions {
		return api.ErrInvalid.Withf("partitions (%d) and num_partitions (%d) differ: keep one", *c.Partitions, *c.NumPartitions)
	}
	partitions := cmp.Or(c.Partitions, c.NumPartitions)
	retention, err := c.retention()
	if err := cmp.Or(err, notZero("partitions", partitions)); err != nil {
		return err
	}
	apply(&to.Partitions, partitions)
	applyOrNone(&to.Retention, retention)
	applyOrNone(&to.RetentionBytes, c.RetentionBytes)
	apply(&to.KeyLevel, c.KeyLevel)
	apply(&to.Compression, c.Config.Compression)
	return nil
}

func (c TopicConfig) retention() (*Duration, error) {
	const maxHours = float64(math.MaxInt64 / time.Hour)
	switch hours := c.RetentionHours; {
	case hours == nil:
		return c.Retention, nil
	case c.Retention != nil && time.Duration(*c.Retention).Hours() == *hours:
		return c.Retention, nil
	case c.Retention != nil:
		return nil, api.ErrInvalid.Withf("retention (%v) and retention_hours (%v) differ: keep one", *c.Retention, *hours)
	case *hours >= 0 && *hours <= maxHours:
		return new(Duration(math.Round(*hours * float64(time.Hour)))), nil
	default:
		return nil, api.ErrInvalid.Withf("a retention of %v hours is out of range: give up to %.0f, or 0 to keep messages for ever", *hours, maxHours)
	}
}

// NewTopic asks to create a topic.
type NewTopic struct {
	Name string `json:"name"`
	TopicConfig
}

// TopicChange asks to alter a topic. It takes all that [NewTopic] does.
type TopicChange struct {
	Name string `json:"name,omitempty" doc:"If given, it must be the topic's name."`
	TopicConfig
}

// TopicInfo is the shape of [api.TopicInfo]. Its settings lie beside its name.
type TopicInfo struct {
	Name string `json:"name"`
	TopicConfig
	TotalMessages    int64                 `json:"total_messages"`
	TotalSizeBytes   int64                 `json:"total_size_bytes"`
	PartitionOffsets map[int]PartitionInfo `json:"partition_offsets"`
	// Warning is set by a change that has a consequence to know of.
	Warning string `json:"warning,omitempty"`
}

// PartitionInfo is the shape of [api.PartitionInfo].
type PartitionInfo struct {
	OffsetRange
	Messages  int64 `json:"messages" doc:"Less than the range if a repair has skipped offsets."`
	SizeBytes int64 `json:"size_bytes"`
}

// FromTopicInfo returns the shape of info, with its totals.
func FromTopicInfo(info api.TopicInfo) TopicInfo {
	out := TopicInfo{
		Name: info.Name, TopicConfig: FromTopicConfig(info.Config),
		PartitionOffsets: make(map[int]PartitionInfo, len(info.Partitions)),
	}
	if out.Retention != nil {
		out.RetentionHours = new(time.Duration(*out.Retention).Hours())
	}
	for i, p := range info.Partitions {
		out.PartitionOffsets[i] = PartitionInfo{OffsetRange(p.OffsetRange), p.Messages, p.Bytes}
		out.TotalMessages += p.Messages
		out.TotalSizeBytes += p.Bytes
	}
	return out
}

// API returns the description.
func (i TopicInfo) API() (api.TopicInfo, error) {
	config, err := i.TopicConfig.API()
	partitions := make([]api.PartitionInfo, len(i.PartitionOffsets))
	for n := range partitions {
		p := i.PartitionOffsets[n]
		partitions[n] = api.PartitionInfo{OffsetRange: api.OffsetRange(p.OffsetRange), Messages: p.Messages, Bytes: p.SizeBytes}
	}
	return api.TopicInfo{Name: i.Name, Config: config, Partitions: partitions}, err
}

// DeleteTopicOptions is the shape of [api.DeleteTopicOptions].
type DeleteTopicOptions struct {
	Force   bool `json:"force,omitempty" doc:"Purges its messages from the queues that still need them."`
	IfEmpty bool `json:"if_empty,omitempty" doc:"Refuses while the topic has messages to read."`
}

// FromDeleteTopicOptions returns the shape of o.
func FromDeleteTopicOptions(o api.DeleteTopicOptions) DeleteTopicOptions {
	return DeleteTopicOptions(o)
}

// API returns the options.
func (o DeleteTopicOptions) API() api.DeleteTopicOptions { return api.DeleteTopicOptions(o) }
