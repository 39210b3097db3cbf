package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

func (c *conn) createPartitions(req *kmsg.CreatePartitionsRequest, resp *kmsg.CreatePartitionsResponse) {
	for _, t := range req.Topics {
		err := c.alterTopic(t.Topic, req.ValidateOnly, func(config *api.TopicConfig) error {
			if slices.ContainsFunc(t.Assignment, func(a kmsg.CreatePartitionsRequestTopicAssignment) bool { return !c.brokers().includes(a.Replicas) }) {
				return errPlacement
			}
			if int(t.Count) <= config.Partitions {
				return api.ErrInvalid.Withf("topic %q already has %d partitions: ask for more than that", t.Topic, config.Partitions)
			}
			config.Partitions = int(t.Count)
			return nil
		})
		answer := kmsg.CreatePartitionsResponseTopic{Topic: t.Topic}
		answer.ErrorCode, answer.ErrorMessage = partitionCodes.explain(err)
		resp.Topics = append(resp.Topics, answer)
	}
}
