package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) leaveGroup(req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	g := c.broker().KafkaGroup(req.Group)
	if req.Version < 3 {
		resp.ErrorCode = memberCodes.of(g.Leave(c.ctx, group.KafkaMember{ID: req.MemberID}))
	}
	for _, m := range req.Members {
		err := g.Leave(c.ctx, group.KafkaMember{ID: m.MemberID, Instance: orEmpty(m.InstanceID)})
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ErrorCode: memberCodes.of(err)})
	}
}
