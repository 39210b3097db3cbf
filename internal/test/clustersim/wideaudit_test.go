package clustersim

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/shard"
)

// job is a message of the wide namespace, whose value is its name.
type job struct {
	sent api.Message
	told outcome
	// result is the id that its worker was told, if any.
	result api.ID
}

// jobBook has all jobs, in the order in which they were sent.
type jobBook struct {
	failf  func(string, ...any)
	mu     sync.Mutex
	all    []*job
	byName map[string]*job
}

func newJobBook(failf func(string, ...any)) *jobBook {
	return &jobBook{failf: failf, byName: map[string]*job{}}
}

func (b *jobBook) draft(m api.Message) *job {
	b.mu.Lock()
	defer b.mu.Unlock()
	m.Value = fmt.Append(nil, "job", len(b.all))
	j := &job{sent: m, told: unknown}
	b.all, b.byName[string(m.Value)] = append(b.all, j), j
	return j
}

func hasNote(job string) bool { return strings.ContainsAny(job[len(job)-1:], "05") }

func (b *jobBook) note(j *job, told outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	j.told = told
}

func (b *jobBook) noteResult(name string, id api.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.byName[name].result = id
}

// audit is given all that is stored, in its order, once no client runs.
func (b *jobBook) audit(jobs, results, dead, notes []api.Record) {
	places := func(what string, records []api.Record) map[string]int {
		at := map[string]int{}
		for i, r := range records {
			if name := string(r.Value); at[name] > 0 || b.byName[name] == nil {
				b.failf("%s is among the %s twice, or was never sent", name, what)
			}
			at[string(r.Value)] = i + 1
		}
		return at
	}
	stored, noted, ended := places("jobs", jobs), places("notes", notes), places("results and dead letters", slices.Concat(results, dead))
	latest := map[string]int{} // by key, the place of the result of the last job that was acknowledged
	for _, j := range b.all {
		name, key := string(j.sent.Value), string(j.sent.Key)
		at, isDoomed := ended[name], j.sent.Queue == doomedQueue
		switch {
		case j.told == acknowledged && at == 0:
			b.failf("%s was acknowledged, and has no result and no dead letter", name)
		case j.told == refused && at > 0:
			b.failf("%s was refused, and has been delivered", name)
		case j.sent.Topic == storedJobs && (stored[name] > 0) != (at > 0):
			b.failf("%s is in only one of its topic and the results", name)
		case !isDoomed && (noted[name] > 0) != (at > 0 && hasNote(name)):
			b.failf("%s has only one of its result and its note", name)
		case at == 0 || isDoomed:
		case at < latest[key]:
			b.failf("%s has overtaken %s, which has the same key and was acknowledged before", name, results[latest[key]-1].Value)
		case j.result != api.ID{} && j.result != results[at-1].ID:
			b.failf("the result of %s was said to be %v, and is %v", name, j.result, results[at-1].ID)
		case j.told == acknowledged:
			latest[key] = at
		}
	}
}

// audit is for a cluster at rest. It finishes all jobs, and reads what has come of them.
func (s *wideSpace) audit() {
	defer s.memory.Close()
	c := s.newClient("audit")
	s.await(resumeTime, "the draining of the outboxes", s.checkOutboxes)
	s.expectWrites() // whatever was still on its way comes before these
	for i := range s.parts {
		s.await(mendTime, fmt.Sprint("draining the queues of slice ", i), func() error { return c.drain(i) })
	}
	s.await(resumeTime, "the draining of the outboxes", s.checkOutboxes)
	s.await(resumeTime, "the comparison of the definitions", c.compareQueues)
	s.await(mendTime, "reading the results", func() error {
		jobs, err1 := c.readTopic(storedJobs)
		results, err2 := c.readTopic(resultTopic)
		dead, err3 := c.readTopic(deadTopic)
		notes, err4 := c.browse(narrowQueue, api.UndeliveredQueue)
		err := errors.Join(err1, err2, err3, err4)
		if err == nil {
			s.jobs.audit(jobs, results, dead, notes)
		}
		return err
	})
}

func (c *wideClient) queues(index int) ([]api.QueueInfo, error) {
	return ask(c.in[index], "list the queues", func(ctx context.Context, b api.Broker) ([]api.QueueInfo, error) {
		return b.Queues(ctx, api.Page{Limit: api.MaxPull})
	})
}

func (c *wideClient) drain(index int) error {
	for worked := true; worked; {
		worked = c.finishJobs(index, api.MaxPull, false)
	}
	c.condemn(index)
	queues, err := c.queues(index)
	for _, q := range queues {
		if (q.Name == workQueue || q.Name == doomedQueue) && q.Counts.Unfinished() > 0 {
			return fmt.Errorf("%s counts %+v", q.Name, q.Counts)
		}
	}
	return err
}

// checkOutboxes goes round more than once, since a letter may cause one for the first slice, and that one for all.
func (s *wideSpace) checkOutboxes() error {
	for _, part := range slices.Concat(s.parts, s.parts, s.parts[:1]) {
		leaders := s.leadersOf(part.shard)
		if len(leaders) != 1 {
			return errNoLeader
		}
		err := leaders[0].broker.Shard().Read(s.running, func(v shard.View) error {
			for to := range s.parts {
				if letters := v.Letters(to, 1, 0); letters != nil {
					return fmt.Errorf("%s has letter %d for slice %d", part.namespace, letters[0].Seq, to)
				}
			}
			return v.CheckAligned()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *wideClient) compareQueues() error {
	var first map[string]api.QueueConfig
	for i := range c.in {
		queues, err := c.queues(i)
		if err != nil {
			return err
		}
		own := map[string]api.QueueConfig{}
		for _, q := range queues {
			own[q.Name] = q.Config
		}
		if i == 0 {
			first = own
		} else if !reflect.DeepEqual(own, first) {
			c.failf("slice %d has the queues %+v, and the first %+v", i, own, first)
		}
	}
	for name, told := range c.made {
		if _, exists := first[name]; told != unknown && exists != (told == acknowledged) {
			c.failf("queue %s exists: %v, which is not what its client was told", name, exists)
		}
	}
	return nil
}

func (c *wideClient) readTopic(name string) (all []api.Record, _ error) {
	for i, in := range c.in {
		for from := int64(0); ; {
			page, err := ask(in, fmt.Sprintf("read %s/%d@%d", name, i, from), func(ctx context.Context, b api.Broker) (page api.ReadPage, _ error) {
				t, err := b.Topic(ctx, name)
				if err != nil {
					return page, err
				}
				return t.Read(ctx, api.ReadOptions{Partition: i, Offset: from, Limit: api.MaxPull})
			})
			if err != nil {
				return nil, err
			}
			if len(page.Messages) == 0 {
				break
			}
			all, from = append(all, page.Messages...), page.NextOffset
		}
	}
	return all, nil
}

// browse passes over a queue that does not exist.
func (c *wideClient) browse(names ...string) (all []api.Record, _ error) {
	for _, in := range c.in {
		for _, name := range names {
			page, err := ask(in, "browse "+name, func(ctx context.Context, b api.Broker) (page api.BrowsePage, _ error) {
				q, err := b.Queue(ctx, name)
				if err != nil {
					return page, unless(err, api.ErrNotFound)
				}
				return q.Browse(ctx, api.BrowseOptions{Limit: api.MaxPull})
			})
			if err != nil {
				return nil, err
			}
			for _, m := range page.Messages {
				all = append(all, m.Record)
			}
		}
	}
	return all, nil
}
