package sim

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
)

func (s *simulation) deleteNamespace() {
	const name = "other"
	s.logf("delete the namespace %s", name)
	s.forgetResends()
	s.call(api.DefaultNamespace, func(ctx context.Context, b api.Broker) reply {
		return refusal(b.DeleteNamespace(ctx, name))
	}, func(w *world) reply {
		sp := w.space(name)
		if !slices.Contains(w.spaces, sp) {
			return refusal(api.ErrNotFound)
		}
		w.promise()
		w.spaces = without(w.spaces, sp)
		return reply{}
	})
}
