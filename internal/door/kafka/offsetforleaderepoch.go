package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// offsetForLeaderEpoch says that the only epoch ends where the log does.
func (c *conn) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest, resp *kmsg.OffsetForLeaderEpochResponse) {
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			answer := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			p, err := c.broker().Partition(c.ctx, t.Topic, int(asked.Partition))
			answer.Partition, answer.ErrorCode = asked.Partition, topicCodes.of(err)
			if err == nil {
				answer.LeaderEpoch, answer.EndOffset = leaderEpoch, p.Range().Latest
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
