package kafka

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) offsetCommit(req *kmsg.OffsetCommitRequest, resp *kmsg.OffsetCommitResponse) promise {
	var marks []broker.Mark
	bytes := 0
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			marks = append(marks, broker.Mark{Partition: group.Partition{Topic: t.Topic, Index: int(p.Partition)}, Next: p.Offset, Note: orEmpty(p.Metadata)})
			bytes += 256 + len(orEmpty(p.Metadata))
		}
	}
	who := group.Peer{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	pending := c.broker().PeerGroup(req.Group).Commit(c.ctx, who, int64(req.Generation), marks)
	return promise{proposals: []*broker.Pending{pending}, bytes: bytes, keep: func() kmsg.Response {
		_, err := pending.Wait(c.server.Alive)
		for _, t := range req.Topics {
			topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				code := cmp.Or(memberCodes.of(err), markCodes.of(marks[0].Err))
				topic.Partitions, marks = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code}), marks[1:]
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return resp
	}}
}
