package kafka

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/group"
)

// lastCommit tells a consumer, which commits again and again, from a tool that moves offsets.
type lastCommit struct {
	group string
	at    time.Time
}

// repeat notes a commit, and reports whether the one before was recent and for the same group.
func (l *lastCommit) repeat(group string) bool {
	same := l.group == group && time.Since(l.at) < time.Minute
	*l = lastCommit{group, time.Now()}
	return same
}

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
	pending := c.broker().KafkaGroup(req.Group).Commit(c.ctx, who, int64(req.Generation), offsets, c.lastCommit.repeat(req.Group))
	return promise{proposals: []*broker.Pending{pending}, bytes: bytes, keep: func() kmsg.Response {
		_, err := pending.Wait(c.server.Alive)
		refusal := c.code(memberCodes, err)
		for _, t := range req.Topics {
			topic := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				code := cmp.Or(refusal, c.code(offsetCodes, offsets[0].Err))
				topic.Partitions, offsets = append(topic.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code}), offsets[1:]
			}
			resp.Topics = append(resp.Topics, topic)
		}
		return resp
	}}
}

func (c *conn) offsetFetch(req *kmsg.OffsetFetchRequest, resp *kmsg.OffsetFetchResponse) {
	offsets, err := c.broker().KafkaGroup(req.Group).CommittedOffsets(c.ctx)
	resp.ErrorCode = c.code(groupCodes, err)
	topics := req.Topics
	if topics == nil {
		topics = committedPartitions(offsets)
	}
	committed := make(map[group.Partition]broker.CommittedOffset, len(offsets))
	for _, m := range offsets {
		committed[m.Partition] = m
	}
	seen := map[group.Partition]bool{} // so that a repeat makes the reply no larger
	for _, t := range topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		code := cmp.Or(resp.ErrorCode, c.code(topicCodes, c.broker().MayReadLog(t.Topic)))
		for _, index := range t.Partitions {
			at := group.Partition{Topic: t.Topic, Index: int(index)}
			if seen[at] {
				continue
			}
			answer := kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
			if m, ok := committed[at]; ok && code == 0 {
				answer.Offset, answer.Metadata = m.Next, new(m.Note)
			}
			topic.Partitions, seen[at] = append(topic.Partitions, answer), true
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

func committedPartitions(sorted []broker.CommittedOffset) (topics []kmsg.OffsetFetchRequestTopic) {
	for i, m := range sorted {
		if i == 0 || m.Topic != sorted[i-1].Topic {
			topics = append(topics, kmsg.OffsetFetchRequestTopic{Topic: m.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, int32(m.Index))
	}
	return topics
}

func (c *conn) offsetDelete(req *kmsg.OffsetDeleteRequest, resp *kmsg.OffsetDeleteResponse) {
	var offsets []broker.CommittedOffset
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			offsets = append(offsets, broker.CommittedOffset{Partition: group.Partition{Topic: t.Topic, Index: int(p.Partition)}})
		}
	}
	resp.ErrorCode = c.code(groupCodes, c.broker().KafkaGroup(req.Group).DeleteOffsets(c.ctx, offsets))
	if resp.ErrorCode != 0 {
		return
	}
	for _, t := range req.Topics {
		topic := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: c.code(offsetCodes, offsets[0].Err)})
			offsets = offsets[1:]
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
