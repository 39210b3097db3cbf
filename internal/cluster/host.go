package cluster

import (
	"context"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// oneShard is the node as the [broker.Host] of shard 0, which is all that a cluster has.
type oneShard struct{ *Node }

var errOneShard = api.ErrInvalid.Withf("a cluster has only shard 0")

func (oneShard) Placement() *placement.Map                                   { return new(placement.Map) }
func (h oneShard) Brokers() []*broker.Broker                                 { return []*broker.Broker{h.Broker()} }
func (oneShard) Local(broker.ShardID) (*broker.Broker, error)                { return nil, errOneShard }
func (oneShard) Call(context.Context, broker.Callee, []byte) ([]byte, error) { return nil, errOneShard }
func (oneShard) Client(broker.ShardID, *access.Voucher) api.Broker           { return nil }
func (oneShard) Snapshot(context.Context, broker.ShardID) (io.ReadCloser, int64, error) {
	return nil, 0, errOneShard
}
func (oneShard) CreateShard(context.Context, string, int) error       { return errOneShard }
func (oneShard) DeleteShard(context.Context, broker.ShardID) error    { return errOneShard }
func (oneShard) Spread(context.Context) []string                      { return nil }
func (oneShard) Drain(context.Context, string) error                  { return errOneShard }
func (oneShard) MoveShard(context.Context, int, string, string) error { return errOneShard }
func (oneShard) SetReplicas(context.Context, int, int) error          { return errOneShard }
func (oneShard) Rebalance(context.Context, api.RebalanceOptions) ([]api.ShardMove, error) {
	return nil, errOneShard
}
