package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/machine/group"
)

func (c *conn) heartbeat(req *kmsg.HeartbeatRequest, resp *kmsg.HeartbeatResponse) {
	who := group.Peer{ID: req.MemberID, Instance: orEmpty(req.InstanceID)}
	resp.ErrorCode = memberCodes.of(c.broker().PeerGroup(req.Group).Beat(c.ctx, who, int64(req.Generation)))
}
