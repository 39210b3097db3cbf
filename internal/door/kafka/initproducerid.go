package kafka

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

var producerIDCodes = groupCodes.but(codes{{api.ErrForbidden, clusterAuthorizationFailed}})

// initProducerID gives a new id even to a producer that names its old one, as Kafka
// does outside transactions.
func (c *conn) initProducerID(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	resp.ProducerEpoch = -1
	if orEmpty(req.TransactionalID) != "" {
		resp.ErrorCode = transactionalIDRefused
		return
	}
	id, err := c.broker().NewProducerID(c.ctx)
	resp.ErrorCode = producerIDCodes.of(err)
	if err == nil {
		resp.ProducerID, resp.ProducerEpoch = int64(id), 0
	}
}
