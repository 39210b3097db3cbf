package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/shard"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// queuesWith has a test for each setting that a ranking can ask for.
var queuesWith = map[string]func(machine.QueueView) bool{
	"":            func(machine.QueueView) bool { return true },
	"dead_letter": func(q machine.QueueView) bool { return q.Settings().DeadLetter.IsSet() },
	"push":        func(q machine.QueueView) bool { return q.Settings().Push.URL != "" },
	"fair_by":     func(q machine.QueueView) bool { return q.Settings().FairBy != "" },
}

// RankQueues sorts and searches the queues that are visible. It describes only those on the page. Rest may be nil.
func (in *Inspector) RankQueues(ctx context.Context, namespace string, o api.QueueRankOptions, visible func(name string) bool, rest *Rest) (api.QueueRanking, error) {
	o.By, o.Limit = cmp.Or(o.By, api.ByBacklog), cmp.Or(o.Limit, defaultRanked)
	if err := checkRanking(o.By, o.Skip, o.Limit, api.ByBacklog, api.ByAge, api.ByFailed, api.ByRate, api.ByName); err != nil {
		return api.QueueRanking{}, err
	}
	if queuesWith[o.With] == nil {
		return api.QueueRanking{}, api.ErrInvalid.Withf("with cannot be %.64q: use dead_letter, push or fair_by", o.With)
	}
	if rest == nil {
		rest = &Rest{
			Scores: func(api.QueueRankOptions) ([]Scores, error) { return nil, nil },
			Info: func(name string) (api.QueueInfo, error) {
				return in.Queue(ctx, machine.QueueName{Namespace: namespace, Name: name})
			},
		}
	}
	c, err := in.measure(ctx, meterName{namespace, "queues"}, o.By, func(c *tally) error {
		if err := in.countQueues(ctx, namespace, o, visible, c); err != nil {
			return err
		}
		others, err := rest.Scores(o)
		for _, other := range others {
			c.add(other, o.By)
		}
		return err
	})
	if err != nil {
		return api.QueueRanking{}, err
	}
	page, err := c.page(ctx, o.By, o.Skip, o.Limit)
	if err != nil {
		return api.QueueRanking{}, err
	}
	ranking := api.QueueRanking{Total: len(c.entrants), Window: c.window}
	for _, e := range page {
		info, err := rest.Info(e.name)
		if errors.Is(err, api.ErrNotFound) {
			continue // deleted meanwhile
		} else if err != nil {
			return api.QueueRanking{}, err
		}
		received, completed := c.rates(e)
		ranking.Queues = append(ranking.Queues, api.RankedQueue{Queue: info, Received: received, Completed: completed})
	}
	return ranking, nil
}

// undated is an entrant whose age only a log knows.
type undated struct {
	entrant int
	oldest  queue.Ref
}

func (in *Inspector) countQueues(ctx context.Context, namespace string, o api.QueueRankOptions, visible func(string) bool, c *tally) (refusal error) {
	type seen struct {
		entrant
		hasSetting bool
		oldest     *queue.Ref
	}
	var batch []seen
	var waiting []undated
	named, hasSetting, now := containing(o.Contains), queuesWith[o.With], in.shard.Now()
	err := in.eachQueue(ctx, namespace, api.Page{}, func(_ shard.View, q machine.QueueView) {
		counts := q.Counts()
		s := seen{entrant: entrant{counter: counter{q.Name(), counts.TotalReceived, counts.TotalCompleted}}, hasSetting: hasSetting(q)}
		switch {
		case o.By == api.ByBacklog:
			s.score = counts.Unfinished()
		case o.By == api.ByFailed:
			s.score = counts.Failed
		case o.By == api.ByAge && counts.Pending > 0:
			oldest := q.OldestPending()
			s.score, s.oldest = ageScore(cmp.Or(oldest.Due, now), now), oldest.Published
		}
		batch = append(batch, s)
	}, func() {
		if refusal == nil {
			refusal = budget.From(ctx).Need(ctx, entrantBytes*len(batch))
		}
		for i := 0; i < len(batch) && refusal == nil; i++ {
			s := &batch[i]
			c.count(s.counter)
			if !s.hasSetting || !named(s.name) || !visible(s.name) {
				continue
			}
			if s.oldest != nil {
				waiting = append(waiting, undated{len(c.entrants), *s.oldest})
			}
			c.entrants = append(c.entrants, s.entrant)
		}
		batch = batch[:0]
	})
	if err := cmp.Or(err, refusal); err != nil {
		return err
	}
	return in.date(ctx, c.entrants, waiting, min(o.Skip, len(waiting))+o.Limit, now)
}

// ageScore puts any queue with a pending message before those that have none.
func ageScore(due, now record.Time) int64 { return 1 + int64(record.Between(due, now)) }

// date reads the logs for the ages of those that may be among the first. Time rises with the offset, so of each
// partition those are the ones with the lowest offsets, and any others in their blocks, which are just as old.
func (in *Inspector) date(ctx context.Context, entrants []entrant, waiting []undated, first int, now record.Time) error {
	slices.SortFunc(waiting, func(a, b undated) int { return queue.CompareRefs(a.oldest, b.oldest) })
	reader := in.shard.Reader()
	var block *record.Block
	var dated int
	for i, w := range waiting {
		if i == 0 || w.oldest.Source != waiting[i-1].oldest.Source {
			block, dated = nil, 0
		}
		if block == nil || w.oldest.Offset >= block.End() {
			if dated >= first {
				continue
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			found, _, err := reader.Find(w.oldest)
			if err != nil {
				continue // a message that has gone meanwhile, or is damaged, has no age to tell
			}
			block = found
		}
		entrants[w.entrant].score = max(entrants[w.entrant].score, ageScore(block.Time, now))
		dated++
	}
	return nil
}
