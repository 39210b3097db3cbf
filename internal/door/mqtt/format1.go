package mqtt

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// fitFormat leaves a response topic and correlation data among the other properties while a cluster
// runs format 1, whose records have no fields for them.
func (c *conn) fitFormat(from *packet.Message, to *api.Message) {
	if c.server.broker.Shard().Format() == format.V1 {
		from.Properties = packet.AppendRequest(from.Properties, to.ReplyTo, to.CorrelationID)
		to.ReplyTo, to.CorrelationID = "", ""
	}
}
