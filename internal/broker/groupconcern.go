package broker

import (
	"context"
	"errors"

	"github.com/fanlog/fanlog/api"
)

// groupConcerns has attention consider each group with a gap, of those that the client may use.
func (g Guard) groupConcerns(ctx context.Context, a *attention) error {
	names, err := g.n.Groups(ctx, api.Page{})
	for _, name := range names {
		var gaps int64
		err := groupHandle{g.n, name}.visit(ctx, func(group *consumerGroup) error {
			for _, p := range g.n.b.groupPartitions(group, nil) {
				gaps += p.Gap
			}
			return nil
		})
		if err != nil && !errors.Is(err, api.ErrNotFound) { // which was deleted meanwhile
			return err
		}
		if gaps > 0 && g.MayUseGroup(ctx, name) == nil {
			a.add(concern{kind: api.ConcernMissed, messages: gaps, group: name})
		}
	}
	return err
}
