package kafka

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) syncGroup(req *kmsg.SyncGroupRequest, resp *kmsg.SyncGroupResponse) {
	shares := make(map[string]group.Share, len(req.GroupAssignment))
	for _, a := range req.GroupAssignment {
		shares[a.MemberID] = group.Share{Opaque: bytes.Clone(a.MemberAssignment), Assignment: readAssignment(a.MemberAssignment)}
	}
	who := group.KafkaMember{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	share, err := c.broker().KafkaGroup(req.Group).Sync(c.ctx, who, int64(req.Generation), shares)
	resp.ErrorCode = memberCodes.of(err)
	if err == nil {
		resp.ProtocolType, resp.Protocol, resp.MemberAssignment = req.ProtocolType, req.Protocol, share
	}
}

// readAssignment returns nil for a share that is not a consumer's.
func readAssignment(share []byte) map[string][]int {
	var a kmsg.ConsumerMemberAssignment
	if a.ReadFrom(share) != nil {
		return nil
	}
	assignment := make(map[string][]int, len(a.Topics))
	for _, t := range a.Topics {
		for _, p := range t.Partitions {
			assignment[t.Topic] = append(assignment[t.Topic], int(p))
		}
	}
	return assignment
}
