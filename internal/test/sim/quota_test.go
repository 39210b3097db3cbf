package sim

import (
	"context"
	"fmt"

	"github.com/fanlog/fanlog/api"
)

// setQuotas sets some that no run reaches. So all is counted, nothing may be refused, and they must last.
func (s *simulation) setQuotas() {
	space := pick(s, s.spaces...)
	quotas := pick(s, api.Quotas{}, api.Quotas{Queues: 100 + s.IntN(100), PublishRate: "1000000/s"}, api.Quotas{StoredBytes: 1 << 40, Connections: 1 + s.IntN(100)})
	s.logf("set the quotas %+v", quotas)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		return refusal(b.SetQuotas(ctx, quotas))
	}, func(w *world) reply {
		w.promise()
		w.ensureSpace(space).quotas = quotas
		return reply{}
	})
}

func (v *view) checkQuotas(sp *space) error {
	got, err := v.Quotas(v.ctx)
	if err != nil || got.Quotas != sp.quotas || got.Used.Queues != len(sp.queues) {
		return fmt.Errorf("the quotas are %+v, and the model has %+v and %d queues: %w", got, sp.quotas, len(sp.queues), err)
	}
	return nil
}
