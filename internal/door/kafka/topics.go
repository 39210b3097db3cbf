package kafka

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/plural"
)

var (
	errReplication = errors.New("each node keeps one copy of every partition: ask for a replication factor from 1 to the number of nodes, or -1")
	errPlacement   = errors.New("the replica assignment names no broker, or an unknown one: leave it out, since the cluster places the partitions itself")
)

var partitionCodes = adminCodes.but(codes{
	{errReplication, kerr.InvalidReplicationFactor},
	{errPlacement, kerr.InvalidReplicaAssignment},
	{errConfig, kerr.InvalidConfig},
	{api.ErrInvalid, kerr.InvalidPartitions},
	{api.ErrTooLarge, kerr.InvalidPartitions},
})

func (c *conn) createTopics(req *kmsg.CreateTopicsRequest, resp *kmsg.CreateTopicsResponse) {
	for _, t := range req.Topics {
		answer := kmsg.NewCreateTopicsResponseTopic()
		answer.Topic = t.Topic
		// The name is judged alone first, since its refusal has a code of its own.
		if _, err := c.broker().ResolveTopic(t.Topic, api.TopicConfig{}); err != nil {
			answer.ErrorCode, answer.ErrorMessage = c.explain(adminCodes, err)
		} else if config, err := c.createTopic(t, req.ValidateOnly); err != nil {
			answer.ErrorCode, answer.ErrorMessage = c.explain(partitionCodes, err)
		} else {
			answer.NumPartitions, answer.ReplicationFactor = int32(config.Partitions), int16(len(c.brokers().replicas))
			for _, s := range c.describeSettings(config) {
				answer.Configs = append(answer.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: s.Name, Value: s.Value, ReadOnly: s.ReadOnly, Source: int8(s.Source)})
			}
		}
		resp.Topics = append(resp.Topics, answer)
	}
}

func (c *conn) createTopic(t kmsg.CreateTopicsRequestTopic, onlyCheck bool) (config api.TopicConfig, err error) {
	const byDefault = -1
	switch {
	case t.ReplicationFactor != byDefault && (t.ReplicationFactor < 1 || !c.hasNodes(int(t.ReplicationFactor))):
		return config, errReplication
	case slices.ContainsFunc(t.ReplicaAssignment, func(a kmsg.CreateTopicsRequestTopicReplicaAssignment) bool {
		return !c.brokers().includes(a.Replicas)
	}):
		return config, errPlacement
	case t.NumPartitions == 0:
		return config, api.ErrInvalid.Withf("a topic cannot have 0 partitions: ask for at least 1, or -1 for the default")
	case t.NumPartitions == byDefault:
		config.Partitions = len(t.ReplicaAssignment)
	default:
		config.Partitions = int(t.NumPartitions)
	}
	for _, s := range t.Configs {
		if err := c.applySetting(&config, s.Name, s.Value); err != nil {
			return config, err
		}
	}
	config, err = c.broker().ResolveTopic(t.Topic, config)
	if err != nil {
		return config, err
	}
	if !onlyCheck {
		_, err = c.broker().CreateTopic(c.ctx, t.Topic, config)
	} else if _, missing := c.broker().TopicConfig(c.ctx, t.Topic); missing == nil {
		err = api.ErrExists.Withf("topic %q already exists: choose another name", t.Topic)
	}
	return config, err
}

// hasNodes reports whether there are at least so many copies of everything.
func (c *conn) hasNodes(count int) bool {
	if count <= 1 {
		return true
	}
	status, err := c.broker().Cluster().Status(c.ctx)
	return err == nil && len(status.Members) >= count
}

func (c *conn) createPartitions(req *kmsg.CreatePartitionsRequest, resp *kmsg.CreatePartitionsResponse) {
	for _, t := range req.Topics {
		err := c.alterTopic(t.Topic, req.ValidateOnly, func(config *api.TopicConfig) error {
			if slices.ContainsFunc(t.Assignment, func(a kmsg.CreatePartitionsRequestTopicAssignment) bool { return !c.brokers().includes(a.Replicas) }) {
				return errPlacement
			}
			if int(t.Count) <= config.Partitions {
				return api.ErrInvalid.Withf("topic %q already has %s: ask for more than that", t.Topic, plural.Count(config.Partitions, "partition"))
			}
			config.Partitions = int(t.Count)
			return nil
		})
		answer := kmsg.CreatePartitionsResponseTopic{Topic: t.Topic}
		answer.ErrorCode, answer.ErrorMessage = c.explain(partitionCodes, err)
		resp.Topics = append(resp.Topics, answer)
	}
}

// deleteTopics does not force, so it takes no message from a queue that needs it.
func (c *conn) deleteTopics(req *kmsg.DeleteTopicsRequest, resp *kmsg.DeleteTopicsResponse) {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	for _, t := range req.Topics {
		answer := kmsg.DeleteTopicsResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		if t.Topic == nil {
			answer.ErrorCode, answer.ErrorMessage = kerr.UnknownTopicID.Code, new("fanlog's topics have no ids: give the name")
		} else {
			answer.ErrorCode, answer.ErrorMessage = c.explain(adminCodes, c.broker().DeleteTopic(c.ctx, *t.Topic, api.DeleteTopicOptions{}))
		}
		resp.Topics = append(resp.Topics, answer)
	}
}

var (
	errOnlyCompacted = errors.New("the records of a topic that is only compacted cannot be deleted by offset: send tombstones, or add delete to its cleanup.policy")
	expiryCodes      = topicCodes.but(codes{{errOnlyCompacted, kerr.PolicyViolation}})
)

// expire spares a table the loss of its keys' last values, as Kafka does.
func (c *conn) expire(topic string, partition int32, before int64) (earliest int64, _ error) {
	if err := c.turnTo(partition); err != nil {
		return 0, err
	}
	if config, err := c.broker().TopicConfig(c.ctx, topic); err == nil && !config.Cleanup.Deletes() {
		return 0, cmp.Or(c.broker().MayManageTopic(topic), errOnlyCompacted)
	}
	return c.broker().Expire(c.ctx, topic, int(partition), before)
}

func (c *conn) deleteRecords(req *kmsg.DeleteRecordsRequest, resp *kmsg.DeleteRecordsResponse) {
	type answer = kmsg.DeleteRecordsResponseTopicPartition
	var elsewhere relayed[kmsg.DeleteRecordsRequestTopic, answer]
	refuse := func(a *answer, err error) { a.LowWatermark, a.ErrorCode = -1, c.code(expiryCodes, err) }
	for _, t := range req.Topics {
		answers := make([]answer, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.DeleteRecordsResponseTopic{Topic: t.Topic, Partitions: answers})
		for i, p := range t.Partitions {
			a := &answers[i]
			a.Partition = p.Partition
			if c.relays(p.Partition) {
				elsewhere.add(c, p.Partition, kmsg.DeleteRecordsRequestTopic{Topic: t.Topic, Partitions: t.Partitions[i : i+1]}, a)
			} else if earliest, err := c.expire(t.Topic, p.Partition, p.Offset); err != nil {
				refuse(a, err)
			} else {
				a.LowWatermark = earliest
			}
		}
	}
	elsewhere.ask(c, func(topics []kmsg.DeleteRecordsRequestTopic) kmsg.Request {
		return &kmsg.DeleteRecordsRequest{Version: req.Version, Topics: topics}
	}, func(reply kmsg.Response, topic int) answer {
		return reply.(*kmsg.DeleteRecordsResponse).Topics[topic].Partitions[0]
	}, refuse)
}
