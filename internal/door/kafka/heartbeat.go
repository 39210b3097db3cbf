package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) heartbeat(req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	who := group.KafkaMember{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	resp.ErrorCode = memberCodes.of(c.broker().KafkaGroup(req.Group).Heartbeat(c.ctx, who, int64(req.Generation)))
}
