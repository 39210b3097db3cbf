package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) offsetDelete(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	var offsets []broker.CommittedOffset
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, broker.CommittedOffset{Partition: group.Partition{Topic: t.Topic, Index: int(p.Partition)}})
		}
	}
	resp.ErrorCode = groupCodes.of(c.broker().KafkaGroup(req.Group).DeleteOffsets(c.ctx, offsets))
	if resp.ErrorCode != 0 {
		return
	}
	for _, t := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: offsetCodes.of(offsets[0].Err)})
			offsets = offsets[1:]
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
