package wide

import (
	"context"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/backoff"
)

const (
	// watchTime is how long one call waits for a slice to have something. It outlasts the pull that began it.
	watchTime = 20 * time.Second
	// troublePause keeps a slice that fails at once from being asked without end.
	troublePause = 250 * time.Millisecond
	// longestTook bounds what a slow answer adds to a pull's patience.
	longestTook = 2 * time.Second
)

type consumerName struct{ namespace, queue, consumer string }

// consumer is what one knows of the slices of its queue, so that it pulls only from those that may have something.
type consumer struct {
	name consumerName
	// open ends when it is forgotten.
	open     context.Context
	shut     context.CancelFunc
	watching sync.WaitGroup

	// The rest is under the memory's lock.
	slices []acquaintance
	turn   int
	// news is closed when a slice may have become worth a pull.
	news chan struct{}
	used time.Time
}

// acquaintance is what a consumer knows of one slice.
type acquaintance struct {
	prospect
	// late counts the pulls that have ended before their answers from it are dealt with.
	late int
	// took is how long its last answer did, if that came from another node.
	took time.Duration
}

// prospect says whether a slice is worth a pull.
type prospect uint8

const (
	promising prospect = iota
	drained
	watched // it was drained, and will tell when it has more
)

func (m *Memory) consumer(name consumerName, width int) *consumer {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.consumers[name]
	if c == nil || len(c.slices) != width {
		m.forgetIdle()
		name = consumerName{strings.Clone(name.namespace), strings.Clone(name.queue), strings.Clone(name.consumer)}
		c = &consumer{name: name, slices: make([]acquaintance, width), turn: rand.N(width), news: make(chan struct{})}
		c.open, c.shut = context.WithCancel(m.open)
		m.consumers[name] = c
	}
	c.used = time.Now()
	return c
}

// forgetIdle takes time by all consumers, and so runs only when their number has doubled.
func (m *Memory) forgetIdle() {
	if len(m.consumers) < m.sweepAt {
		return
	}
	maps.DeleteFunc(m.consumers, func(_ consumerName, c *consumer) bool {
		isIdle := time.Since(c.used) > 3*watchTime
		if isIdle {
			c.shut()
		}
		return isIdle
	})
	m.sweepAt = 2*len(m.consumers) + 64
}

// forget returns once no slice is watched for a consumer.
func (m *Memory) forget(name consumerName) {
	m.mu.Lock()
	c := m.consumers[name]
	delete(m.consumers, name)
	if c != nil {
		c.shut()
	}
	m.mu.Unlock()
	if c != nil {
		c.watching.Wait()
	}
}

// next returns the slice whose turn it is among those that are not late and pass a test, or -1, and what tells of a change since.
func (m *Memory) next(c *consumer, passes func(index int, p prospect) bool) (int, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c.used = time.Now()
	for step := range c.slices {
		if i := (c.turn + step) % len(c.slices); c.slices[i].late == 0 && passes(i, c.slices[i].prospect) {
			c.turn = i + 1
			return i, c.news
		}
	}
	return -1, c.news
}

// note takes what a pull has found out.
func (m *Memory) note(c *consumer, index int, p prospect) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := &c.slices[index]; s.prospect != watched {
		s.prospect = p
	}
}

func (m *Memory) lastTook(c *consumer, index int) time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return c.slices[index].took
}

func (m *Memory) noteTook(c *consumer, index int, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c.slices[index].took = min(took, longestTook)
}

// noteLate takes the slices that have yet to answer a pull which ends.
func (m *Memory) noteLate(c *consumer, out []bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, isOut := range out {
		if isOut {
			c.slices[i].late++
		}
	}
}

// noteCaughtUp leaves the slice to a watch, which holds up no pull if it is still away.
func (m *Memory) noteCaughtUp(c *consumer, index int) {
	m.note(c, index, drained)
	m.mu.Lock()
	defer m.mu.Unlock()
	c.slices[index].late--
	c.announce()
}

func (c *consumer) announce() {
	close(c.news)
	c.news = make(chan struct{})
}

// watchDrained has each slice that is drained tell when it has more.
func (q Queue) watchDrained(c *consumer) {
	m := q.in.Memory
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, s := range c.slices {
		if s.prospect != drained || c.open.Err() != nil {
			continue
		}
		c.slices[i].prospect = watched
		c.watching.Add(1)
		m.watching.Go(func() {
			defer c.watching.Done()
			found := q.watch(c, i)
			m.mu.Lock()
			defer m.mu.Unlock()
			c.slices[i].prospect = found
			c.announce()
		})
	}
}

func (q Queue) watch(c *consumer, index int) prospect {
	ready, err := q.in.At(index).SliceOfQueue(c.name.queue).Await(c.open, c.name.consumer, watchTime)
	switch {
	case api.IsTransient(err) || lags(index, err):
		backoff.Sleep(c.open, troublePause)
	case ready || err != nil: // which a pull then meets
		return promising
	}
	return drained
}
