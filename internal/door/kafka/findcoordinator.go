package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/door/kafka/batch"
)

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
