package shard

import (
	"context"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/storage/record"
)

// Await reports whether a pull would get something, as soon as one would. It leases nothing. The consumer
// counts as heard from the start, so it gives up after half a lease.
func (s *Shard) Await(ctx context.Context, name machine.QueueName, consumer string, wait time.Duration) (ready bool, _ error) {
	var deadline time.Time
	for {
		var touched <-chan struct{}
		var sleep time.Duration
		err := s.Read(s.Provisional(ctx), func(v View) error {
			found, err := v.Namespace(name.Namespace).Queue(name.Name)
			if err != nil {
				return err
			}
			q, u := v.Of(found), s.consumers.use(found)
			if deadline.IsZero() {
				u.hear(q, strings.Clone(consumer), v.Now)
				deadline = time.Now().Add(min(wait, max(q.Settings().Lease/2, time.Second)))
			}
			ready, touched, sleep = min(q.Available(), q.Allowed(v.Now)) > 0, v.Touched(found), time.Until(deadline)
			if !ready && q.Available() > 0 {
				sleep = min(sleep, record.Between(v.Now, q.NextAllowed()))
			}
			return nil
		})
		if err != nil || ready || !time.Now().Before(deadline) {
			return ready, err
		}
		select {
		case <-touched:
		case <-time.After(sleep):
		case <-ctx.Done():
		case <-s.running.Done():
		}
	}
}
