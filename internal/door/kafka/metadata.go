package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
)

const (
	clusterID = "fanlog"
	// leaderEpoch never changes, since a client is never shown a record that a later leader lacks.
	leaderEpoch = 0
)

// metadata creates no topic, even if it is asked to: that would start storing
// everything under a name that may only be mistyped.
func (c *conn) metadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) {
	b := c.brokers()
	for _, e := range b.all {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: e.id, Host: e.host, Port: e.port})
	}
	resp.ClusterID, resp.ControllerID = new(clusterID), b.leader.id
	replicas := b.replicas()

	var names []string
	for _, t := range req.Topics {
		names = append(names, orEmpty(t.Topic))
	}
	if len(names) == 0 && (req.Topics == nil || req.Version == 0) {
		// The reply has no place for an error, and an empty list would be a lie.
		var err error
		names, err = c.broker().Topics(c.ctx, api.Page{})
		if err != nil {
			c.last, c.mute = err, true
			return
		}
	}
	// A name that is repeated must not make the reply any larger.
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if !seen[name] {
			resp.Topics, seen[name] = append(resp.Topics, c.describeTopic(name, replicas)), true
		}
	}
}

// describeTopic is given the leader as the first of the replicas.
func (c *conn) describeTopic(name string, replicas []int32) kmsg.MetadataResponseTopic {
	config, err := c.broker().TopicConfig(c.ctx, name)
	t := kmsg.NewMetadataResponseTopic()
	t.Topic, t.ErrorCode = &name, topicCodes.of(err)
	t.Partitions = slices.Grow(t.Partitions, config.Partitions)
	for i := range int32(config.Partitions) {
		t.Partitions = append(t.Partitions, kmsg.MetadataResponseTopicPartition{
			Partition: i, Leader: replicas[0], LeaderEpoch: leaderEpoch, Replicas: replicas, ISR: replicas,
		})
	}
	return t
}

func (c *conn) describeCluster(_ *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	b := c.brokers()
	for _, e := range b.all {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: e.id, Host: e.host, Port: e.port})
	}
	resp.ClusterID, resp.ControllerID = clusterID, b.leader.id
}

func (c *conn) findCoordinator(req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	const ofGroup = 0
	if req.CoordinatorType != ofGroup {
		resp.ErrorCode, resp.ErrorMessage = produceCodes.explain(batch.ErrTransactional)
	} else {
		resp.ErrorCode, resp.ErrorMessage = groupCodes.explain(c.broker().MayUseGroup(c.ctx, req.CoordinatorKey))
	}
	coordinator := endpoint{id: -1, port: -1}
	if resp.ErrorCode == 0 {
		coordinator = c.brokers().leader
	}
	resp.NodeID, resp.Host, resp.Port = coordinator.id, coordinator.host, coordinator.port
}
