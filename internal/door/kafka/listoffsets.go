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
	type answer = kmsg.ListOffsetsResponseTopicPartition
	var elsewhere relayed[kmsg.ListOffsetsRequestTopic, answer]
	refuse := func(a *answer, err error) { a.ErrorCode = c.code(topicCodes, err) }
	for _, t := range req.Topics {
		answers := make([]answer, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.ListOffsetsResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			a := &answers[i]
			a.Default()
			a.Partition = p.Partition
			if c.relays(p.Partition) {
				elsewhere.add(c, p.Partition, kmsg.ListOffsetsRequestTopic{Topic: t.Topic, Partitions: t.Partitions[i : i+1]}, a)
				continue
			}
			refuse(a, c.findOffset(t.Topic, p.Timestamp, a))
			if a.Offset >= 0 {
				a.LeaderEpoch = leaderEpoch
			}
		}
	}
	elsewhere.ask(c, func(topics []kmsg.ListOffsetsRequestTopic) kmsg.Request {
		return &kmsg.ListOffsetsRequest{Version: req.Version, Topics: topics}
	}, func(reply kmsg.Response, topic int) answer {
		return reply.(*kmsg.ListOffsetsResponse).Topics[topic].Partitions[0]
	}, refuse)
}

// findOffset leaves the offset at -1 if no record is as new as a time.
func (c *conn) findOffset(topic string, millis int64, answer *kmsg.ListOffsetsResponseTopicPartition) error {
	p, err := c.partition(topic, answer.Partition)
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
	type answer = kmsg.OffsetForLeaderEpochResponseTopicPartition
	var elsewhere relayed[kmsg.OffsetForLeaderEpochRequestTopic, answer]
	refuse := func(a *answer, err error) { a.ErrorCode = c.code(topicCodes, err) }
	for _, t := range req.Topics {
		answers := make([]answer, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, asked := range t.Partitions {
			a := &answers[i]
			a.Default()
			a.Partition = asked.Partition
			if c.relays(asked.Partition) {
				elsewhere.add(c, asked.Partition, kmsg.OffsetForLeaderEpochRequestTopic{Topic: t.Topic, Partitions: t.Partitions[i : i+1]}, a)
				continue
			}
			p, err := c.partition(t.Topic, asked.Partition)
			refuse(a, err)
			if err == nil {
				a.LeaderEpoch, a.EndOffset = leaderEpoch, p.Range().Latest
			}
		}
	}
	elsewhere.ask(c, func(topics []kmsg.OffsetForLeaderEpochRequestTopic) kmsg.Request {
		return &kmsg.OffsetForLeaderEpochRequest{Version: req.Version, Topics: topics}
	}, func(reply kmsg.Response, topic int) answer {
		return reply.(*kmsg.OffsetForLeaderEpochResponse).Topics[topic].Partitions[0]
	}, refuse)
}
