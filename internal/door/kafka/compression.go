package kafka

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
	rules "github.com/fanlog/fanlog/internal/rules/setting"
)

// producerCodecs remembers the codec of the last batch that each topic was sent. It is only a
// hint, so it is not stored, and a topic may take the place of another.
type producerCodecs [1 << 12]atomic.Uint64

var codecSeed = maphash.MakeSeed()

// place returns a topic's, which holds its mark with the codec in the last byte.
func (p *producerCodecs) place(namespace, topic string) (at *atomic.Uint64, mark uint64) {
	hash := maphash.Comparable(codecSeed, [2]string{namespace, topic})
	return &p[hash%uint64(len(p))], hash &^ 0xff
}

func (p *producerCodecs) note(namespace, topic string, codec batch.Codec) {
	if at, mark := p.place(namespace, topic); at.Load() != mark|uint64(codec) {
		at.Store(mark | uint64(codec))
	}
}

func (p *producerCodecs) last(namespace, topic string) batch.Codec {
	at, mark := p.place(namespace, topic)
	if held := at.Load(); held&^0xff == mark {
		return batch.Codec(held)
	}
	return batch.Plain
}

var topicCodecs = map[api.Compression]batch.Codec{
	api.CompressionGzip: batch.Gzip, api.CompressionSnappy: batch.Snappy, api.CompressionLZ4: batch.LZ4, api.CompressionZstd: batch.Zstd,
}

// hasAllCodecs knows clients by the start of the name that they give in ApiVersions. Others,
// such as kafkajs and kafka-python, read only gzip unless more has been installed.
func hasAllCodecs(software string) bool {
	return slices.ContainsFunc([]string{"apache-kafka-java", "librdkafka", "confluent-kafka", "kgo", "sarama"}, func(known string) bool {
		return strings.HasPrefix(software, known)
	})
}

// zstdVersion is the first of Fetch that may be answered with zstd.
const zstdVersion = 10

// restyle gives what a fetch has found the codec and the kind of timestamps of its topic.
func (c *conn) restyle(resp *kmsg.FetchResponse) {
	for _, t := range resp.Topics {
		if !slices.ContainsFunc(t.Partitions, func(p kmsg.FetchResponseTopicPartition) bool { return len(p.RecordBatches) > 0 }) {
			continue
		}
		style := c.styleOf(t.Topic, resp.Version)
		for i := 0; i < len(t.Partitions) && style != (batch.Style{}); i++ {
			t.Partitions[i].RecordBatches = c.restyleBatches(t.Partitions[i].RecordBatches, style)
		}
	}
}

// restyleBatches leaves them plain while the broker is short of memory.
func (c *conn) restyleBatches(batches []byte, style batch.Style) []byte {
	defer c.request.ResetTo(c.request.Charged())
	if !c.request.Try(style.Codec.Footprint(len(batches))) {
		style.Codec = batch.Plain
	}
	return batch.Restyle(batches, style)
}

func (c *conn) styleOf(topic string, version int16) batch.Style {
	config, err := c.broker().TopicConfig(c.ctx, topic)
	if err != nil { // it has just been deleted
		return batch.Style{}
	}
	codec, fallback := topicCodecs[config.Compression], batch.Gzip
	if getCompression(config) == "" {
		codec, fallback = c.server.codecs.last(c.namespace, topic), batch.Plain
	}
	if codec > batch.Gzip && (!hasAllCodecs(c.software) || (codec == batch.Zstd && version < zstdVersion)) {
		codec = fallback
	}
	return batch.Style{Codec: codec, AppendTime: rules.KafkaConfig(config, rules.TimestampType) == rules.LogAppendTime}
}
