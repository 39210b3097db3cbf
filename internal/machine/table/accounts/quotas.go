package accounts

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// CodeQuotas lists the fields of a role's or a namespace's.
func CodeQuotas(c *codec.Coder, q *api.Quotas) {
	codec.Int(c, &q.StoredBytes)
	codec.Int(c, &q.Queues)
	codec.Int(c, &q.Connections)
	codec.String(c, &q.PublishRate)
}
