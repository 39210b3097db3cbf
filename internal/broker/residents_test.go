package broker_test

import (
	"errors"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/placement"
)

func TestListenersAreDisplacedThoughNobodyWaitsForTheChange(t *testing.T) {
	r := auditedRig(t)
	live := must(r.Namespace("acme").Subscribe(r.ctx, api.SubscribeConfig{Filters: []string{"#"}}))
	ended := make(chan error, 2)
	defer r.broker.Reside("acme", func(reason error) { ended <- reason })()

	next := r.broker.Placement().Next()
	next.AddShard(placement.Shard{Namespace: "acme", Replicas: 1})
	r.broker.Shard().Propose(&machine.PlaceOp{Map: *next, Limit: 10})
	if _, err := live.Next(r.ctx); !errors.Is(err, api.ErrUnavailable) {
		t.Errorf("the subscription ends with %v", err)
	}
	if err := <-ended; !errors.Is(err, api.ErrUnavailable) {
		t.Errorf("the connection ends with %v", err)
	}
}
