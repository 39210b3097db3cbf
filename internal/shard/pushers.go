package shard

import (
	"context"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/rules/setting"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// Pusher consumes a queue that has a push.
type Pusher interface {
	// Run works until ctx ends. It may then finish what is under way, while alive lasts.
	Run(ctx, alive context.Context)
	Status() *api.PushStatus
}

// pushers keeps one running for each such queue, while the shard serves. It is under the shard's lock.
type pushers struct {
	make func(machine.QueueName, api.Push) Pusher
	of   map[machine.Queue]*runningPusher
	// newest has the last that was started under each name, until it has ended.
	newest  map[machine.QueueName]*runningPusher
	stopped bool
}

type runningPusher struct {
	Pusher
	settings *api.QueueConfig
	stop     context.CancelFunc
	ended    chan struct{}
}

// PushBy says what consumes the queues that have a push, before the shard serves.
func (s *Shard) PushBy(newPusher func(machine.QueueName, api.Push) Pusher) {
	s.pushers = pushers{make: newPusher, of: map[machine.Queue]*runningPusher{}, newest: map[machine.QueueName]*runningPusher{}}
}

// tendPusher starts, replaces or stops a queue's, as its settings say.
func (s *Shard) tendPusher(q machine.QueueView) {
	ps, settings := &s.pushers, q.Settings()
	wanted := settings.Push.URL != "" && !q.Deleted() && ps.make != nil && !ps.stopped && s.running.Err() == nil
	if !wanted && len(ps.of) == 0 {
		return
	}
	if p := ps.of[q.Queue]; p != nil {
		if wanted && (p.settings == settings || !slices.Contains(setting.Queue.Differences(p.settings, settings), "push")) {
			p.settings = settings
			return
		}
		p.stop()
		delete(ps.of, q.Queue)
	}
	if wanted {
		ps.of[q.Queue] = s.startPusher(q.FullName(), settings)
	}
}

// startPusher has it wait for the one before, whose name as a consumer it takes over.
func (s *Shard) startPusher(name machine.QueueName, settings *api.QueueConfig) *runningPusher {
	ps := &s.pushers
	ctx, stop := context.WithCancel(s.running)
	push := settings.Push
	push.Concurrency = slice.Share(s.options.Slice, push.Concurrency)
	before, p := ps.newest[name], &runningPusher{ps.make(name, push), settings, stop, make(chan struct{})}
	ps.newest[name] = p
	s.workers.Go(func() {
		defer close(p.ended)
		if before != nil {
			<-before.ended
		}
		if configured := s.options.Configured; configured != nil { // the URL may be about to change
			select {
			case <-configured:
			case <-ctx.Done():
			}
		}
		p.Run(ctx, s.running)
		s.locked(func(View) {
			if ps.newest[name] == p {
				delete(ps.newest, name)
			}
		})
	})
	return p
}

// stopPushers lets them settle what they have, while the shard still takes that.
func (s *Shard) stopPushers() {
	var ending []chan struct{}
	s.locked(func(View) {
		s.pushers.stopped = true
		for _, p := range s.pushers.newest {
			p.stop()
			ending = append(ending, p.ended)
		}
	})
	limit, cancel := context.WithTimeout(s.running, 2*HangTime)
	defer cancel()
	for _, ended := range ending {
		select {
		case <-ended:
		case <-limit.Done():
		}
	}
}

// PushStatus is nil unless the queue has a push, and this shard serves it.
func (v View) PushStatus(q machine.Queue) *api.PushStatus {
	if p := v.s.pushers.of[q]; p != nil {
		return p.Status()
	}
	return nil
}
