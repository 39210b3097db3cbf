package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

// view is a look at one namespace of the broker. Unless it is thorough, it
// leaves out the messages themselves.
type view struct {
	api.Broker
	*client
	whole    *broker.Broker
	session  *broker.Session
	ctx      context.Context
	now      time.Time
	thorough bool
	pageSize int
}

// check drops the worlds that the broker contradicts. If the broker has stopped
// it starts another, and reports that.
func (s *simulation) check(thorough bool) (revived bool) {
	s.checkWaiters()
	if !s.stopped() {
		s.advance()
		v := view{s.broker.Namespace(""), &s.client, s.broker, s.broker.NewSession(s.broker.Auth().Owner()), context.Background(), s.worlds[0].now, thorough || len(s.worlds) > 1, pick(s, 0, 0, 7)}
		var agreeing []*world
		var errs []error
		for _, w := range s.worlds {
			if err := w.check(v); err != nil {
				errs = append(errs, err)
			} else {
				agreeing = append(agreeing, w)
			}
		}
		// Reading can write too: it repairs indexes.
		if !s.stopped() {
			s.worlds = agreeing
			if agreeing == nil {
				s.failf("the broker fits no world:\n%v", errors.Join(errs...))
			}
			s.merge()
			return false
		}
	}
	s.revive()
	return true
}

func (w *world) check(v view) error {
	names, err := v.Namespaces(v.ctx)
	names = without(names, errandSpace)
	if err != nil || len(names) != len(w.spaces) {
		return fmt.Errorf("the broker has the namespaces %v, and the model %d: %w", names, len(w.spaces), err)
	}
	for _, sp := range w.spaces {
		v.Broker = v.Namespace(sp.name)
		if err := cmp.Or(v.checkQueues(sp), v.checkBindings(sp), v.checkTopics(sp), v.checkQuotas(sp)); err != nil {
			return fmt.Errorf("in %s: %w", sp.name, err)
		}
		if !v.thorough {
			continue
		}
		if err := cmp.Or(v.checkGroups(sp), v.checkRetained(sp), v.checkSchemas(&sp.schemas)); err != nil {
			return fmt.Errorf("in %s: %w", sp.name, err)
		}
	}
	if v.thorough {
		return v.checkAccounts(&w.accounts)
	}
	return nil
}

// recount adds one message to counts.
func recount(c *api.Counts, state api.State, blocked bool) {
	*[...]*int64{&c.Scheduled, &c.Pending, &c.Active, &c.Delayed, &c.Failed, &c.Completed}[slices.Index(states, state)]++
	c.Blocked += bit(blocked)
}

// summary is the part of an [api.QueueInfo] that the model knows.
type summary struct {
	api.Counts
	bytes, consumers int64
	paused           bool
}

func (q *queue) summary(now time.Time) summary {
	s := summary{Counts: q.counts, bytes: q.load(unfinished).bytes, paused: q.paused}
	for _, e := range q.entries {
		recount(&s.Counts, e.state, e.blocked())
	}
	for _, heard := range q.heard {
		s.consumers += bit(q.isLive(heard, now))
	}
	return s
}

func (v *view) checkQueues(sp *space) error {
	infos, err := v.Queues(v.ctx, api.Page{})
	if err != nil || len(infos) != len(sp.queues) {
		return fmt.Errorf("the broker has %d queues, and the model %d: %w", len(infos), len(sp.queues), err)
	}
	for _, info := range infos {
		q := sp.queue(info.Name)
		if q == nil {
			return fmt.Errorf("the model has no queue %s", info.Name)
		}
		if q.name == sessionQueue {
			info.Consumers = 0 // the model does not follow whether its device counts as one
		}
		if got, want := (summary{info.Counts, info.PinnedBytes, int64(info.Consumers), info.Paused}), q.summary(v.now); got != want {
			return fmt.Errorf("%s has\n\t%+v, and the model\n\t%+v", q.name, got, want)
		}
		if !v.thorough {
			continue
		}
		if names := setting.Queue.Differences(&info.Config, &q.config); names != nil || !slices.Equal(info.Config.Filters, q.config.Filters) {
			return fmt.Errorf("%s differs from the model in %v", q.name, names)
		}
		if err := v.checkEntries(q, info.Counts); err != nil {
			return fmt.Errorf("%s: %w", q.name, err)
		}
	}
	return nil
}

// standing is an [api.Standing] without its history.
type standing struct {
	number, attempt, priority int
	state                     api.State
	blocked                   bool
	failure, consumer         string
	until, expires            int64
}

func (e *entry) standing() standing {
	var until time.Time
	s := standing{number: e.number, attempt: e.attempts, priority: e.Priority, state: e.state, blocked: e.blocked(), failure: e.lastError}
	if slices.Contains(leased, e.state) {
		s.consumer, until = e.consumer, e.until
	} else if e.state == api.StateScheduled {
		until = e.until
	}
	s.until, s.expires = until.UnixMicro(), e.expires.UnixMicro()
	return s
}

func (v *view) checkEntries(q *queue, counts api.Counts) error {
	listed, err := v.browse(q.name)
	if err != nil {
		return err
	}
	recounted := q.counts
	for _, m := range listed {
		recount(&recounted, m.State, m.Blocked)
	}
	if recounted != counts {
		return fmt.Errorf("it counts %+v, and browsing finds %+v", counts, recounted)
	}
	for i, e := range q.list(states...) {
		m := &listed[i]
		got := standing{numberOf(&m.Record), m.Attempt, m.Priority, m.State, m.Blocked, m.Error, m.Consumer, m.Until.UnixMicro(), m.ExpiresAt.UnixMicro()}
		if want := e.standing(); got != want {
			return fmt.Errorf("it lists\n\t%+v, and the model\n\t%+v", got, want)
		}
		if err := v.verify(e.message, &m.Record); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) browse(name string) (listed []api.QueuedMessage, err error) {
	q, err := v.Queue(v.ctx, name)
	for o := (api.BrowseOptions{Limit: v.pageSize}); err == nil; {
		var page api.BrowsePage
		page, err = q.Browse(v.ctx, o)
		listed, o.Cursor = append(listed, page.Messages...), page.NextCursor
		if o.Cursor == "" {
			break
		}
	}
	return listed, err
}

func describeTopic(ctx context.Context, b api.Broker, name string) (api.Topic, api.TopicInfo, error) {
	t, err := b.Topic(ctx, name)
	if err != nil {
		return nil, api.TopicInfo{}, err
	}
	info, err := t.Info(ctx)
	return t, info, err
}

func (v *view) checkTopics(sp *space) error {
	if names, err := v.Topics(v.ctx, api.Page{}); err != nil || len(names) != len(sp.topics) {
		return fmt.Errorf("the broker has the topics %v, and the model %d: %w", names, len(sp.topics), err)
	}
	for _, t := range sp.topics {
		handle, info, err := describeTopic(v.ctx, v.Broker, t.name)
		if err != nil || info.Config != t.config {
			return fmt.Errorf("topic %s has %+v, and the model %+v: %w", t.name, info.Config, t.config, err)
		}
		for i := range t.partitions {
			if err := v.checkPartition(handle, t, i, info.Partitions[i].OffsetRange); err != nil {
				return fmt.Errorf("partition %d of %s: %w", i, t.name, err)
			}
		}
		if err := v.checkKeys(handle, t); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) checkPartition(handle api.Topic, t *topic, index int, got api.OffsetRange) error {
	p := &t.partitions[index]
	if got.Latest != int64(len(p.messages)) || got.Earliest < *p.start || got.Earliest > got.Latest ||
		(got.Earliest > *p.start && !t.mayLose(p, got.Earliest-1, v.now)) {
		return fmt.Errorf("it has the offsets %v, and the model {%d %d}", got, *p.start, len(p.messages))
	}
	*p.start = got.Earliest
	if !v.thorough {
		return nil
	}
	page, err := handle.Read(v.ctx, api.ReadOptions{Partition: index, Offset: api.Earliest, Limit: api.MaxPull})
	if err == nil {
		err = t.learnCompaction(p, page.Messages, v.now)
	}
	kept := p.readable()
	if err != nil || len(page.Messages) != len(kept) {
		return fmt.Errorf("reading gives %d messages of %d: %w", len(page.Messages), len(kept), err)
	}
	for i, s := range kept {
		if err := v.verify(s.message, &page.Messages[i]); err != nil {
			return err
		}
	}
	return nil
}
