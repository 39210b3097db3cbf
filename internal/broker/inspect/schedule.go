package inspect

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// considerSchedules notes the first of those whose messages are being refused.
func (a *attention) considerSchedules(ctx context.Context, in *Inspector, namespace string, visible func(api.Message) bool) error {
	var names []string
	var refused []machine.Schedule
	err := in.view(ctx, namespace, func(v shard.View, n machine.Namespace) error {
		names = v.RefusedSchedules(n, maxConcerns)
		for _, name := range names {
			refused = append(refused, v.Schedule(n, name))
		}
		return nil
	})
	for i, s := range refused {
		if visible(s.Message) {
			a.add(concern{kind: api.ConcernRefused, messages: 1, schedule: names[i], cause: s.Error})
		}
	}
	return err
}
