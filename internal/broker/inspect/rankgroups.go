package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// groupBatchPartitions ends a batch of groups early, since each costs by its partitions.
const groupBatchPartitions = 1024

// RankGroups is to groups what [Inspector.RankQueues] is to queues.
func (in *Inspector) RankGroups(ctx context.Context, namespace string, o api.GroupRankOptions, visible func(name string) bool) (api.GroupRanking, error) {
	o.By, o.Limit = cmp.Or(o.By, api.ByLag), cmp.Or(o.Limit, defaultRanked)
	if err := checkRanking(o.By, o.Skip, o.Limit, api.ByLag, api.ByRate, api.ByName); err != nil {
		return api.GroupRanking{}, err
	}
	c, err := in.measure(ctx, meterName{namespace, "groups"}, o.By, func(c *tally) error { return in.countGroups(ctx, namespace, o, visible, c) })
	if err != nil {
		return api.GroupRanking{}, err
	}
	page, err := c.page(ctx, o.By, o.Skip, o.Limit)
	if err != nil {
		return api.GroupRanking{}, err
	}
	ranking := api.GroupRanking{Total: len(c.entrants), Window: c.window}
	for _, e := range page {
		var info api.GroupInfo
		err := in.view(ctx, namespace, func(v shard.View, n machine.Namespace) error {
			g, err := v.Group(n, e.name)
			if err == nil {
				info = g.Info()
			}
			return err
		})
		if errors.Is(err, api.ErrNotFound) {
			continue // deleted meanwhile
		} else if err != nil {
			return api.GroupRanking{}, err
		}
		ranked := api.RankedGroup{Name: e.name, Members: len(info.Members), Missed: info.Missed}
		for _, p := range info.Partitions {
			ranked.Topics = append(ranked.Topics, p.Topic)
		}
		ranked.Topics = slices.Compact(ranked.Topics)
		ranked.Lag, _ = lagIn(&info, o.Topic)
		_, ranked.Committed = c.rates(e)
		ranking.Groups = append(ranking.Groups, ranked)
	}
	return ranking, nil
}

func (in *Inspector) countGroups(ctx context.Context, namespace string, o api.GroupRankOptions, visible func(string) bool, c *tally) error {
	named := containing(o.Contains)
	var batch []api.GroupInfo
	for after := ""; ; after = batch[len(batch)-1].Name {
		var err error
		batch, err = in.groupsAfter(ctx, namespace, after, batch[:0])
		if err != nil || len(batch) == 0 {
			return err
		}
		if err := budget.From(ctx).Need(ctx, entrantBytes*len(batch)); err != nil {
			return err
		}
		for i := range batch {
			e := entrant{counter: counter{name: batch[i].Name}}
			for _, p := range batch[i].Partitions {
				e.completed += max(0, p.Committed)
			}
			c.count(e.counter)
			lag, reads := lagIn(&batch[i], o.Topic)
			if o.By == api.ByLag {
				e.score = lag
			}
			if reads && named(e.name) && visible(e.name) {
				c.entrants = append(c.entrants, e)
			}
		}
	}
}

// groupsAfter appends the next groups, for one hold of the machine.
func (in *Inspector) groupsAfter(ctx context.Context, namespace, after string, batch []api.GroupInfo) ([]api.GroupInfo, error) {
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
}

// lagIn returns a group's lag in one topic, and whether it reads that. No topic stands for all.
func lagIn(g *api.GroupInfo, topic string) (lag int64, reads bool) {
	for _, p := range g.Partitions {
		if topic == "" || p.Topic == topic {
			lag, reads = lag+p.Lag, true
		}
	}
	return lag, reads || topic == ""
}
