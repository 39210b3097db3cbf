package inspect

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// groupBatchPartitions ends a batch of groups early, since each costs by its partitions.
const groupBatchPartitions = 1024

// WholeGroups returns the descriptions that read takes from the machine, with the partitions of other slices too.
func (in *Inspector) WholeGroups(ctx context.Context, read func() ([]api.GroupInfo, error)) ([]api.GroupInfo, error) {
	for again := false; ; again = true {
		groups, err := read()
		if err != nil || in.MeasureGroups == nil {
			return groups, err
		}
		if outdated, err := in.MeasureGroups(ctx, groups); err != nil || !outdated || again {
			return groups, err
		}
	}
}

// groups shows visit each consumer group.
func (in *Inspector) groups(ctx context.Context, namespace string, limit int, visit func(api.GroupInfo)) (omitted int, err error) {
	var names []string
	err = in.view(ctx, namespace, func(v shard.View, n machine.Namespace) (err error) {
		names, err = v.Groups(n, api.Page{})
		return err
	})
	if err != nil {
		return 0, err
	}
	return max(0, len(names)-limit), in.namedGroups(ctx, namespace, names[:min(len(names), limit)], visit)
}

// namedGroups shows visit those that have not been deleted. It holds the machine for one at a time.
func (in *Inspector) namedGroups(ctx context.Context, namespace string, names []string, visit func(api.GroupInfo)) error {
	for taken := 0; len(names) > 0; names = names[taken:] {
		batch, err := in.WholeGroups(ctx, func() (batch []api.GroupInfo, err error) {
			partitions := 0
			for taken = 0; taken < min(len(names), describeBatch) && partitions < groupBatchPartitions && err == nil; taken++ {
				err = in.view(ctx, namespace, func(v shard.View, n machine.Namespace) error {
					if g, missing := v.Group(n, names[taken]); missing == nil {
						info := g.Info()
						batch, partitions = append(batch, info), partitions+len(info.Partitions)
					}
					return nil
				})
			}
			return batch, err
		})
		if err != nil {
			return err
		}
		for _, g := range batch {
			visit(g)
		}
	}
	return nil
}

// groupsAfter returns the next groups, for one hold of the machine. It reuses the batch before.
func (in *Inspector) groupsAfter(ctx context.Context, namespace, after string, batch []api.GroupInfo) ([]api.GroupInfo, error) {
	return in.WholeGroups(ctx, func() ([]api.GroupInfo, error) {
		batch = batch[:0]
		err := in.view(ctx, namespace, func(v shard.View, n machine.Namespace) error {
			names, err := v.Groups(n, api.Page{After: after, Limit: describeBatch})
			for i, partitions := 0, 0; i < len(names) && partitions < groupBatchPartitions; i++ {
				g, err := v.Group(n, names[i])
				if err != nil {
					return err
				}
				info := g.Info()
				batch, partitions = append(batch, info), partitions+len(info.Partitions)
			}
			return err
		})
		return batch, err
	})
}

func countUnreachable(g *api.GroupInfo) (count int) {
	for _, p := range g.Partitions {
		if p.Unreachable {
			count++
		}
	}
	return count
}
