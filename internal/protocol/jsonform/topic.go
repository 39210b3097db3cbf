package jsonform

import (
	"cmp"
	"math"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// FromTopicConfig returns the shape of c, without the settings that are zero.
func FromTopicConfig(c api.TopicConfig) (shape TopicConfig) {
	fillSlots(shape.Slots(), setting.Topic, &c)
	return shape
}

// API returns the settings, with those not given left to the broker.
func (c TopicConfig) API() (api.TopicConfig, error) { return applied(c.Apply) }

// Apply changes only the settings that are given. It suits [api.Topic.Alter].
// Three settings have two spellings, which must agree if both are given.
func (c TopicConfig) Apply(to *api.TopicConfig) error {
	if c.Partitions != nil && c.NumPartitions != nil && *c.Partitions != *c.NumPartitions {
		return api.ErrInvalid.Withf("partitions (%d) and num_partitions (%d) differ: keep one", *c.Partitions, *c.NumPartitions)
	}
	if c.Compression != nil && c.Config.Compression != nil && *c.Compression != *c.Config.Compression {
		return api.ErrInvalid.Withf("compression (%.64q) and config.compression (%.64q) differ: keep one", *c.Compression, *c.Config.Compression)
	}
	retention, err := c.retention()
	if err != nil {
		return err
	}
	c.Partitions, c.Retention = cmp.Or(c.Partitions, c.NumPartitions), retention
	c.Config.Compression = cmp.Or(c.Config.Compression, c.Compression)
	return applySlots(c.Slots(), setting.Topic, to)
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
	Messages  int64 `json:"messages" doc:"Less than the range after compaction, or if a repair has skipped offsets."`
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
	Force   bool   `json:"force,omitempty" doc:"Purges its messages from the queues that still need them."`
	IfEmpty bool   `json:"if_empty,omitempty" doc:"Refuses while the topic has messages to read."`
	AtMost  *int64 `json:"at_most,omitempty" doc:"Refuses while it has more than so many."`
}

// ReadOptions is the shape of [api.ReadOptions].
type ReadOptions struct {
	Partition    int         `json:"partition"`
	Offset       Offset      `json:"offset"`
	Since        Moment      `json:"since,omitzero"`
	Limit        int         `json:"limit,omitempty"`
	Wait         Duration    `json:"wait,omitempty"`
	Filters      []string    `json:"filters,omitempty"`
	Syntax       api.Syntax  `json:"syntax,omitempty"`
	MatchHeaders HeaderMatch `json:"match_headers,omitempty"`
	Where        string      `json:"where,omitempty" doc:"A selector, such as region = 'eu' AND amount > 100."`
}

// ReadQuery is [ReadOptions] as an HTTP query has them.
type ReadQuery struct {
	Offset *Offset  `json:"offset" doc:"Where to start (earliest)."`
	Since  Moment   `json:"since" doc:"In place of offset."`
	Limit  int      `json:"limit" doc:"The most messages to return (100)."`
	Wait   Duration `json:"wait" doc:"How long to wait for the first one (0s)."`
	Selection
	Preview
	Extras bool `json:"extras,omitempty" doc:"Adds what an exact copy of each message needs."`
}

// ReadPage is the shape of [api.ReadPage].
type ReadPage struct {
	Messages   []Record `json:"messages"`
	Extras     []Extras `json:"extras,omitempty"`
	NextOffset int64    `json:"next_offset"`
}
