package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// operations is a set of the ones that Kafka's ACLs know, as replies have it. They tell a
// client what its role allows.
type operations int32

func (o operations) with(allowed bool, list ...kmsg.ACLOperation) operations {
	for _, op := range list {
		if allowed {
			o |= 1 << op
		}
	}
	return o
}

// topicOperations is for a topic that the client may see.
func (c *conn) topicOperations(name string) int32 {
	g := c.broker()
	return int32(operations(0).
		with(true, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs).
		with(g.MayReadLog(name) == nil, kmsg.ACLOperationRead).
		with(g.MayPublish(api.Message{Topic: name}) == nil, kmsg.ACLOperationWrite).
		with(g.MayCreateTopic(name) == nil, kmsg.ACLOperationCreate).
		with(g.MayManageTopic(name) == nil, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs))
}

func (c *conn) clusterOperations() int32 {
	return int32(operations(0).
		with(true, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationIdempotentWrite).
		with(c.session.Identity().IsAdmin(), kmsg.ACLOperationCreate, kmsg.ACLOperationAlter, kmsg.ACLOperationAlterConfigs, kmsg.ACLOperationClusterAction))
}

// groupOperations are those of whoever may use a group at all.
var groupOperations = int32(operations(0).with(true, kmsg.ACLOperationRead, kmsg.ACLOperationDescribe, kmsg.ACLOperationDelete))
