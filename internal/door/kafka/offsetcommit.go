package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) offsetCommit(req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) promise {
	var offsets []broker.CommittedOffset
	bytes := 0
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, broker.CommittedOffset{Partition: group.Partition{Topic: t.Topic, Index: int(p.Partition)}, Next: p.Offset, Note: orEmpty(p.Metadata)})
			bytes += 256 + len(orEmpty(p.Metadata))
		}
	}
	who := group.KafkaMember{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	pending := c.broker().KafkaGroup(req.Group).Commit(c.ctx, who, int64(req.Generation), offsets)
	return promise{proposals: []*broker.Pending{pending}, bytes: bytes, keep: func() kmsg.Response {
		_, err := pending.Wait(c.server.Alive)
		for _, t := range req.Topics {
			topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				code := cmp.Or(memberCodes.of(err), offsetCodes.of(offsets[0].Err))
				topic.Partitions, offsets = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code}), offsets[1:]
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return resp
	}}
}
