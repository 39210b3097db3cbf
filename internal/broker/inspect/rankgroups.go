package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
)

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
	names, described := make([]string, len(page)), map[string]api.GroupInfo{}
	for i, e := range page {
		names[i] = e.name
	}
	if err := in.namedGroups(ctx, namespace, names, func(g api.GroupInfo) { described[g.Name] = g }); err != nil {
		return api.GroupRanking{}, err
	}
	ranking := api.GroupRanking{Total: len(c.entrants), Window: c.window}
	for _, e := range page {
		info, found := described[e.name]
		if !found {
			continue // deleted meanwhile
		}
		ranked := api.RankedGroup{Name: e.name, Members: len(info.Members), Missed: info.Missed, Unreachable: countUnreachable(&info)}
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
		batch, err = in.groupsAfter(ctx, namespace, after, batch)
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

// lagIn returns a group's lag in one topic, and whether it reads that. No topic stands for all.
func lagIn(g *api.GroupInfo, topic string) (lag int64, reads bool) {
	for _, p := range g.Partitions {
		if topic == "" || p.Topic == topic {
			lag, reads = lag+p.Lag, true
		}
	}
	return lag, reads || topic == ""
}
