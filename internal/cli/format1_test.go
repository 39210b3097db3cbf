package cli

import (
	"context"
	"net/http/httptest"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/httpapi"
)

// clusterInFormat answers only for its status.
type clusterInFormat struct {
	api.Cluster
	format int
}

func (c clusterInFormat) Status(context.Context) (api.ClusterStatus, error) {
	return api.ClusterStatus{Node: "a", Format: c.format}, nil
}

func TestQueueLimitsThatFormat1WouldDropAreRefused(t *testing.T) {
	for _, active := range []int{1, 2} {
		b, err := broker.Open(broker.Options{Memory: true, Cluster: clusterInFormat{format: active}})
		if err != nil {
			t.Fatal(err)
		}
		door := httptest.NewServer(httpapi.New(b, httpapi.Options{Limits: b.Limits()}))
		t.Cleanup(func() {
			door.Close()
			if err := b.Close(); err != nil {
				t.Error(err)
			}
		})
		for _, c := range []struct {
			args  []string
			needs int
		}{
			{[]string{"create", "worker", "--queues", "q", "--queue-limits"}, 1},
			{[]string{"alter", "worker", "--queue-limits=false"}, 2},
			{[]string{"create", "other", "--queue-limits"}, 2},
		} {
			code := Main(t.Context(), append([]string{"role", "--server", door.URL}, c.args...))
			if refused := code != 0; refused != (c.needs > active) {
				t.Errorf("in format %d, role %v exits with %d", active, c.args, code)
			}
		}
	}
}
