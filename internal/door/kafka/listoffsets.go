package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// These stand in place of a time, as [api.Latest] and [api.Earliest] do.
const (
	largestTimestamp      = -3
	earliestLocal         = -4
	latestTiered          = -5
	earliestPendingUpload = -6
)

func (c *conn) listOffsets(req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse) {
	for _, t := range req.Topics {
		topic := kmsg.ListOffsetsResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			answer := kmsg.NewListOffsetsResponseTopicPartition()
			answer.Partition = p.Partition
			answer.ErrorCode = c.code(topicCodes, c.findOffset(t.Topic, p.Timestamp, &answer))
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
	case millis == api.Earliest || millis == earliestLocal:
		answer.Offset = p.Range().Earliest
		return nil
	case millis == api.Latest:
		answer.Offset = p.Range().Latest
		return nil
	case millis == latestTiered || millis == earliestPendingUpload: // nothing is ever uploaded
		return nil
	case millis == largestTimestamp:
		largest, err := p.LargestTimestamp()
		if err != nil || largest.IsZero() {
			return err
		}
		millis = largest.UnixMilli()
	case millis < 0:
		return errUnsupported.Withf("ListOffsets has no special timestamp %d: use one from -6 to -1, or a time", millis)
	}
	offset, timestamp, err := p.OffsetAt(time.UnixMilli(millis))
	if err == nil && !timestamp.IsZero() {
		answer.Offset, answer.Timestamp = offset, timestamp.UnixMilli()
	}
	return err
}

// offsetForLeaderEpoch says that the only epoch ends where the log does.
func (c *conn) offsetForLeaderEpoch(req *kmsg.OffsetForLeaderEpochRequest, resp *kmsg.OffsetForLeaderEpochResponse) {
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			answer := kmsg.NewOffsetForLeaderEpochResponseTopicPartition()
			p, err := c.broker().Partition(c.ctx, t.Topic, int(asked.Partition))
			answer.Partition, answer.ErrorCode = asked.Partition, c.code(topicCodes, err)
			if err == nil {
				answer.LeaderEpoch, answer.EndOffset = leaderEpoch, p.Range().Latest
			}
			topic.Partitions = append(topic.Partitions, answer)
		}
		resp.Topics = append(resp.Topics, topic)
	}
}
