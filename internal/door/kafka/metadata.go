package kafka

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
)

const (
	clusterID = "fanlog"
	// leaderEpoch never changes, since a client is never shown a record that a later leader lacks.
	leaderEpoch = 0
)

func (c *conn) metadata(req *kmsg.MetadataRequest, resp *kmsg.MetadataResponse) {
	b := c.brokers()
	b.describe(resp)
	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = c.clusterOperations()
	}
	// Before version 4 a client cannot say no.
	creator := autoCreator{conn: c, asked: len(req.Topics) > 0 && (req.AllowAutoTopicCreation || req.Version < 4)}

	var names []string
	for _, t := range req.Topics {
		names = append(names, orEmpty(t.Topic))
	}
	if asksForAllTopics(req) {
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
		if seen[name] {
			continue
		}
		config, err := creator.open(name)
		if !c.spend(partitionCost * config.Partitions) {
			return
		}
		t := describeTopic(name, config, b)
		t.ErrorCode = c.code(metadataCodes, err)
		if req.IncludeTopicAuthorizedOperations && c.broker().MaySee(name) == nil {
			t.AuthorizedOperations = c.topicOperations(name)
		}
		resp.Topics, seen[name] = append(resp.Topics, t), true
	}
}

func asksForAllTopics(req *kmsg.MetadataRequest) bool {
	return len(req.Topics) == 0 && (req.Topics == nil || req.Version == 0)
}

func (b brokers) describe(resp *kmsg.MetadataResponse) {
	for _, e := range b.all {
		resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: e.id, Host: e.host, Port: e.port})
	}
	resp.ClusterID, resp.ControllerID = new(clusterID), b.leader.id
}

// leaderlessMetadata is for a wide namespace of which no slice can say what topics it has.
func (c *conn) leaderlessMetadata(req *kmsg.MetadataRequest) *kmsg.MetadataResponse {
	resp := req.ResponseKind().(*kmsg.MetadataResponse)
	c.brokers().describe(resp)
	seen := make(map[string]bool, len(req.Topics))
	for _, asked := range req.Topics {
		if name := orEmpty(asked.Topic); !seen[name] {
			t := kmsg.NewMetadataResponseTopic()
			t.Topic, t.ErrorCode = &name, kerr.LeaderNotAvailable.Code
			resp.Topics, seen[name] = append(resp.Topics, t), true
		}
	}
	return resp
}

func describeTopic(name string, config api.TopicConfig, b brokers) kmsg.MetadataResponseTopic {
	t := kmsg.NewMetadataResponseTopic()
	t.Topic = &name
	t.Partitions = slices.Grow(t.Partitions, config.Partitions)
	for i := range int32(config.Partitions) {
		home := b.homeOf(i)
		p := kmsg.MetadataResponseTopicPartition{
			Partition: i, Leader: home.leader.id, LeaderEpoch: leaderEpoch, Replicas: home.replicas, ISR: home.present, OfflineReplicas: home.absent,
		}
		if home.leader == noEndpoint {
			p.ErrorCode = kerr.LeaderNotAvailable.Code
		}
		t.Partitions = append(t.Partitions, p)
	}
	return t
}

func (c *conn) describeCluster(req *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	b := c.brokers()
	for _, e := range b.all {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: e.id, Host: e.host, Port: e.port})
	}
	resp.ClusterID, resp.ControllerID = clusterID, b.leader.id
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = c.clusterOperations()
	}
}

func (c *conn) findCoordinator(req *kmsg.FindCoordinatorRequest, resp *kmsg.FindCoordinatorResponse) {
	const ofGroup = 0
	if req.CoordinatorType != ofGroup {
		resp.ErrorCode, resp.ErrorMessage = c.explain(produceCodes, batch.ErrTransactional)
	} else {
		resp.ErrorCode, resp.ErrorMessage = c.explain(groupCodes, c.broker().MayUseGroup(c.ctx, req.CoordinatorKey))
	}
	coordinator := noEndpoint
	if resp.ErrorCode == 0 {
		coordinator = c.brokers().leader
	}
	if resp.ErrorCode == 0 && coordinator == noEndpoint {
		resp.ErrorCode = kerr.CoordinatorNotAvailable.Code
	}
	resp.NodeID, resp.Host, resp.Port = coordinator.id, coordinator.host, coordinator.port
}
