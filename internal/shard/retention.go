package shard

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/queue"
	"github.com/fanlog/fanlog/internal/storage/log"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// enforceRetention moves the start of each partition that has outgrown its
// topic's retention. That hides messages from log readers. Their bytes go once
// no queue needs them either.
func (j *janitor) enforceRetention(now record.Time) error {
	configs := map[machine.Topic]api.TopicConfig{}
	j.locked(func(v View) {
		for t := range v.Topics {
			if config := t.Config(); config.Retention > 0 || config.RetentionBytes > 0 {
				configs[t] = config
			}
		}
	})
	op := &machine.TruncateOp{}
	var errs []error
	for t, config := range configs {
		for i := range config.Partitions {
			p := j.logs.Partition(t.Source(i))
			if p == nil || p.Start() == p.End() {
				continue
			}
			if start, err := retainedFrom(p, config, now); err != nil && !errors.Is(err, log.ErrGone) {
				errs = append(errs, err)
			} else if start > p.Start() {
				op.Starts = append(op.Starts, queue.Ref{Source: p.Source(), Offset: start})
			}
		}
	}
	if len(op.Starts) > 0 {
		slices.SortFunc(op.Starts, queue.CompareRefs) // so that the same run writes the same journal
		errs = append(errs, j.do(op))
	}
	return errors.Join(errs...)
}

// retainedFrom returns the first offset that both limits keep.
func retainedFrom(p *log.Partition, config api.TopicConfig, now record.Time) (byAge record.Offset, err error) {
	if config.Retention > 0 {
		byAge, err = p.OffsetAt(now.Add(-config.Retention))
		if err != nil {
			return 0, err
		}
	}
	if config.RetentionBytes <= 0 {
		return byAge, nil
	}
	bySize, err := p.OffsetWithin(config.RetentionBytes)
	return max(byAge, bySize), err
}
