package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *conn) deleteRecords(req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	for _, t := range req.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			earliest, err := c.broker().Expire(c.ctx, t.Topic, int(p.Partition), p.Offset)
			if err != nil {
				earliest = -1
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{Partition: p.Partition, LowWatermark: earliest, ErrorCode: topicCodes.of(err)})
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
