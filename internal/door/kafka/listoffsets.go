package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

func (c *conn) listOffsets(req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse) {
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			answer := kmsg.NewListOffsetsResponseTopicPartition()
			answer.Partition = p.Partition
			answer.ErrorCode = topicCodes.of(c.findOffset(t.Topic, p.Timestamp, &answer))
			if answer.Offset >= 0 {
				answer.LeaderEpoch = leaderEpoch
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}

// findOffset leaves the offset at -1 if no record is as new as a time.
func (c *conn) findOffset(topic string, millis int64, answer *kmsg.ListOffsetsResponseTopicPartition) error {
	p, err := c.broker().Partition(c.ctx, topic, int(answer.Partition))
	switch {
	case err != nil:
		return err
	case millis == api.Earliest:
		answer.Offset = p.Range().Earliest
		return nil
	case millis == api.Latest:
		answer.Offset = p.Range().Latest
		return nil
	case millis < 0:
		return errUnsupported
	}
	offset, timestamp, err := p.OffsetAt(time.UnixMilli(millis))
	if err == nil && !timestamp.IsZero() {
		answer.Offset, answer.Timestamp = offset, timestamp.UnixMilli()
	}
	return err
}
