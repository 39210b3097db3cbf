package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

func (c *conn) describeCluster(_ *kmsg.DescribeClusterRequest, resp *kmsg.DescribeClusterResponse) {
	b := c.brokers()
	for _, e := range b.all {
		resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{NodeID: e.id, Host: e.host, Port: e.port})
	}
	resp.ClusterID, resp.ControllerID = clusterID, b.leader.id
}
