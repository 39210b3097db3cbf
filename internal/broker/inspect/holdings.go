package inspect

import (
	"context"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/quota"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/shard"
)

// Holdings measures what counts towards a namespace's stored_bytes.
func (in *Inspector) Holdings(ctx context.Context, namespace string) (s quota.Survey, err error) {
	err = in.eachQueue(ctx, namespace, api.Page{}, func(_ shard.View, q machine.QueueView) {
		s.Steps++
		if bytes := q.Bytes(); bytes > 0 {
			s.Holdings = append(s.Holdings, quota.Holding{Name: q.Name(), Bytes: bytes, Queue: new(q.Config())})
		}
	}, func() {})
	if err != nil {
		return s, err
	}
	err = in.view(ctx, namespace, func(v shard.View, n machine.Namespace) error {
		s.Retained = v.RetainedBytes(n)
		return nil
	})
	if err != nil {
		return s, err
	}
	partitions := map[machine.Topic]int{}
	err = in.lookup(ctx, namespace, func(_ machine.Catalog, n machine.Namespace) error {
		names, err := n.Topics(api.Page{})
		for _, name := range names {
			t, _ := n.Topic(name)
			partitions[t] = t.Config().Partitions
		}
		return err
	})
	for t, count := range partitions {
		log := quota.Holding{Name: t.Name()}
		for index := range count {
			if p := in.shard.Partition(t.Source(index)); p != nil {
				log.Bytes += p.Bytes()
			}
		}
		s.Holdings, s.Steps = append(s.Holdings, log), s.Steps+count
	}
	return s, err
}
