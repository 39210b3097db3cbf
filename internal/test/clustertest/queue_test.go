package clustertest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
)

const consumer = "worker"

// job numbers a queue's messages, from 1.
type job = rune

// queueState holds lists of jobs as strings, which can be compared.
type queueState struct {
	pending, leased string
	// doubts counts the pulls without an answer. Each may hold a job, now or later.
	doubts int
}

type published struct{ job job }

func (p published) from(s queueState) (bool, queueState) {
	s.pending += string(p.job)
	return true, s
}

// pulled has no job if the pull came back empty.
type pulled struct{ job job }

func (p pulled) from(s queueState) (bool, queueState) {
	pending := []job(s.pending)
	if p.job == 0 {
		return len(pending) <= s.doubts, s
	}
	place := slices.Index(pending, p.job)
	if place < 0 || place > s.doubts {
		return false, s
	}
	leased := append([]job(s.leased), p.job)
	slices.Sort(leased)
	s.pending, s.leased = string(slices.Delete(pending, place, place+1)), string(leased)
	return true, s
}

type pulledInDoubt struct{}

func (pulledInDoubt) from(s queueState) (bool, queueState) {
	s.doubts++
	return true, s
}

type completed struct{ job job }

func (c completed) from(s queueState) (bool, queueState) {
	leased := []job(s.leased)
	rest := slices.DeleteFunc(slices.Clone(leased), func(j job) bool { return j == c.job })
	s.leased = string(rest)
	return len(rest) < len(leased), s
}

// queueLoad works a queue whose leases never run out. Each pull in doubt loosens the
// model, so each fault gets a new queue.
type queueLoad struct {
	*cluster
	queue   api.Queue
	history history[queueState]
	jobs    job // by one publisher at a time

	mu   sync.Mutex
	done map[job]bool
}

func (c *cluster) newQueueLoad(b api.Broker) *queueLoad {
	q := &queueLoad{cluster: c, done: map[job]bool{}}
	name := fmt.Sprint("jobs-", c.now())
	c.await("a queue", func() (err error) {
		q.queue, err = b.EnsureQueue(c.t.Context(), name, api.QueueConfig{Filters: []string{name}, Lease: time.Hour, Backoff: api.Backoff{Initial: api.None}})
		return err
	})
	return q
}

// work pulls faster than it publishes, so that many pulls come back empty.
func (q *queueLoad) work(b api.Broker) *crew {
	w := newCrew(q.t)
	w.hire(40*time.Millisecond, func() { q.publish(b) })
	w.hire(50*time.Millisecond, q.pullByGo)
	for range 2 {
		w.hire(50*time.Millisecond, func() { q.pullByHTTP(rand.N(len(q.seats))) })
	}
	return w
}

func (q *queueLoad) publish(b api.Broker) {
	q.jobs++
	called := q.now()
	if _, err := b.Publish(q.t.Context(), api.Message{Topic: q.queue.Name(), Value: fmt.Append(nil, q.jobs)}); err != nil {
		q.failUnlessOver("a publish", err)
		return
	}
	q.history.add(called, q.now(), published{q.jobs})
}

func (q *queueLoad) pullByGo() {
	called := q.now()
	deliveries, err := q.queue.Pull(q.t.Context(), api.PullOptions{Consumer: consumer})
	if len(deliveries) == 0 {
		q.noteNothing(called, err)
		return
	}
	q.finish(called, string(deliveries[0].Value), func() error { return q.queue.Complete(q.t.Context(), deliveries[0].Receipt) })
}

func (q *queueLoad) pullByHTTP(seat int) {
	var answer struct {
		Messages []struct{ Value, Receipt string }
	}
	path, called := "/queues/"+q.queue.Name(), q.now()
	if err := q.request(seat, http.MethodPost, path+"/pull", object{"consumer": consumer}, &answer); err != nil || len(answer.Messages) == 0 {
		q.noteNothing(called, err)
		return
	}
	q.finish(called, answer.Messages[0].Value, func() (err error) {
		for deadline := time.Now().Add(patience); time.Now().Before(deadline) && q.t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			err = q.request(rand.N(len(q.seats)), http.MethodPost, path+"/complete", object{"receipts": []string{answer.Messages[0].Receipt}}, nil)
			if err == nil || errors.Is(err, api.ErrLeaseLost) {
				break
			}
		}
		return err
	})
}

func (q *queueLoad) noteNothing(called int64, err error) {
	if err == nil {
		q.history.add(called, q.now(), pulled{})
		q.report.count("empty pulls", 1)
	} else if q.inDoubt(err) && !errors.Is(err, errDown) {
		q.history.add(called, called, pulledInDoubt{})
	}
}

func (q *queueLoad) finish(called int64, value string, complete func() error) {
	j, answered := q.tick(value), q.now()
	q.history.add(called, answered, pulled{j})
	if err := complete(); err != nil {
		q.failUnlessOver("completing a job", err)
		return
	}
	q.history.add(answered, q.now(), completed{j})
}

// tick notes that a job has been delivered.
func (q *queueLoad) tick(value string) job {
	number, err := strconv.ParseInt(value, 10, 32)
	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil || q.done[job(number)] {
		q.t.Errorf("job %q has come twice, or was never published", value)
	}
	q.done[job(number)] = true
	return job(number)
}

// audit takes what is left, also from the pulls in doubt, and expects each job once.
func (q *queueLoad) audit() {
	q.history.check(q.cluster, "a queue")
	ctx, want := q.t.Context(), int64(q.jobs)
	q.await("the queue to give each job", func() error {
		err := q.queue.Leave(ctx, consumer)
		deliveries, pullErr := q.queue.Pull(ctx, api.PullOptions{Consumer: consumer, Limit: api.MaxPull})
		var receipts []api.Receipt
		for _, d := range deliveries {
			q.tick(string(d.Value))
			receipts = append(receipts, d.Receipt)
		}
		if len(receipts) > 0 {
			must(q.t, q.queue.Complete(ctx, receipts...))
		}
		info, infoErr := q.queue.Info(ctx)
		if c := info.Counts; len(q.done) != int(want) || c.TotalReceived != want || c.TotalCompleted != want {
			return errors.Join(fmt.Errorf("%d were acknowledged and %d delivered, and it counts %+v", want, len(q.done), c), err, pullErr, infoErr)
		}
		return nil
	})
	q.report.count("jobs completed", len(q.done))
}
