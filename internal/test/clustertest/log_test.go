package clustertest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
)

const (
	logTopic  = "log"
	readLimit = 50
)

// label is what makes a message unique.
type label struct{ publisher, sequence int }

func (l label) value() string {
	return fmt.Sprintf("%d %d %s", l.publisher, l.sequence, strings.Repeat("x", l.sequence*37%600))
}

// logLoad appends to one partition and reads it, through all nodes.
type logLoad struct {
	*cluster
	crew       *crew
	history    history[int64] // the state is the partition's end
	publishers atomic.Int64

	mu sync.Mutex
	// seen is what each offset holds, by any acknowledgement or read.
	seen map[int64]label
	// doubts are when each publish without an answer was made.
	doubts       map[label]int64
	acknowledged map[label]bool
	end          int64
}

type appended struct{ offset, count int64 }

func (a appended) from(end int64) (bool, int64) { return a.offset == end, end + a.count }

type read struct{ offset, count int64 }

func (r read) from(end int64) (bool, int64) { return r.count == min(end-r.offset, readLimit), end }

func (c *cluster) startLogLoad() *logLoad {
	c.ensureTopic(logTopic, api.TopicConfig{Partitions: 1})
	l := &logLoad{cluster: c, seen: map[int64]label{}, doubts: map[label]int64{}, acknowledged: map[label]bool{}}
	clients := []api.Broker{c.connect(0), c.connect(1), c.connect(2)}
	l.crew = newCrew(c.t)
	for _, b := range clients {
		// Several on one client keep several publishes under way on its connection.
		l.crew.hire(60*time.Millisecond, l.goPublisher(b))
		l.crew.hire(60*time.Millisecond, l.goPublisher(b))
	}
	topic, err := clients[1].Topic(c.t.Context(), logTopic)
	must(c.t, err)
	l.crew.hire(50*time.Millisecond, func() { l.readByGo(topic) })
	for seat := range c.seats {
		l.crew.hire(80*time.Millisecond, l.httpPublisher(seat))
		l.crew.hire(80*time.Millisecond, func() { l.readByHTTP(seat) })
	}
	return l
}

func (c *cluster) ensureTopic(name string, config api.TopicConfig) {
	c.await("a topic", func() error {
		_, err := c.admin.EnsureTopic(c.t.Context(), name, config)
		return err
	})
}

// goPublisher never fails, since the client tries again for longer than any fault lasts.
func (l *logLoad) goPublisher(b api.Broker) func() {
	next := label{publisher: int(l.publishers.Add(1))}
	return func() {
		var labels []label
		var batch []api.Message
		for range 1 + rand.N(3) {
			next.sequence++
			labels, batch = append(labels, next), append(batch, api.Message{Topic: logTopic, Value: []byte(next.value())})
		}
		called := l.now()
		results, err := b.PublishBatch(l.t.Context(), batch)
		if err != nil {
			l.failUnlessOver("a publish", err)
			return
		}
		l.history.add(called, l.now(), appended{results[0].Offset, int64(len(results))})
		for i, result := range results {
			l.acknowledge(result.Offset, labels[i])
		}
	}
}

func (c *cluster) failUnlessOver(what string, err error) {
	if c.t.Context().Err() == nil {
		c.t.Errorf("%s has failed: %v", what, err)
	}
}

func (l *logLoad) httpPublisher(seat int) func() {
	next := label{publisher: int(l.publishers.Add(1))}
	return func() {
		next.sequence++
		var answer struct{ Results [1]struct{ Offset int64 } }
		called := l.now()
		err := l.request(seat, http.MethodPost, "/publish", object{"messages": []object{{"topic": logTopic, "value": next.value()}}}, &answer)
		if err == nil {
			l.history.add(called, l.now(), appended{answer.Results[0].Offset, 1})
			l.acknowledge(answer.Results[0].Offset, next)
		} else if l.inDoubt(err) {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.doubts[next] = called
			next = label{publisher: int(l.publishers.Add(1))} // since that one may yet come, at any time
		}
	}
}

// nearEnd is an offset from which a read tells where the partition ends.
func (l *logLoad) nearEnd() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.end-rand.Int64N(10), 0)
}

func (l *logLoad) readByGo(topic api.Topic) {
	offset, called := l.nearEnd(), l.now()
	page, err := topic.Read(l.t.Context(), api.ReadOptions{Offset: offset, Limit: readLimit})
	if err != nil {
		l.failUnlessOver("a read", err)
		return
	}
	l.history.add(called, l.now(), read{offset, int64(len(page.Messages))})
	for _, m := range page.Messages {
		l.see(m.Offset, l.labelOf(string(m.Value)))
	}
}

func (l *logLoad) readByHTTP(seat int) {
	var page struct {
		Messages []struct {
			Offset int64
			Value  string
		}
	}
	offset, called := l.nearEnd(), l.now()
	path := fmt.Sprintf("/topics/%s/partitions/0/messages?offset=%d&limit=%d", logTopic, offset, readLimit)
	if err := l.request(seat, http.MethodGet, path, nil, &page); err != nil {
		l.inDoubt(err)
		return
	}
	l.history.add(called, l.now(), read{offset, int64(len(page.Messages))})
	for _, m := range page.Messages {
		l.see(m.Offset, l.labelOf(m.Value))
	}
}

func (l *logLoad) labelOf(value string) (of label) {
	if _, err := fmt.Sscan(value, &of.publisher, &of.sequence); err != nil || of.value() != value {
		l.t.Errorf("nobody has published %.40q", value)
	}
	return of
}

func (l *logLoad) acknowledge(offset int64, of label) {
	l.see(offset, of)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged[of] = true
}

func (l *logLoad) see(offset int64, of label) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, taken := l.seen[offset]; taken && other != of {
		l.t.Errorf("offset %d has two messages: %+v and %+v", offset, other, of)
	}
	l.seen[offset], l.end = of, max(l.end, offset+1)
}

// audit stops the load, and compares all of the partition with what its clients were told.
func (l *logLoad) audit() {
	l.crew.stop()
	topic, err := l.admin.Topic(l.t.Context(), logTopic)
	must(l.t, err)
	var end int64
	latest := map[int]int{}
	for more := true; more; {
		page, err := topic.Read(l.t.Context(), api.ReadOptions{Offset: end, Limit: api.MaxPull})
		must(l.t, err)
		for _, m := range page.Messages {
			of := l.labelOf(string(m.Value))
			l.see(end, of)
			if called, doubted := l.doubts[of]; doubted {
				l.history.add(called, math.MaxInt64, appended{end, 1})
				l.report.count("publishes in doubt that were stored", 1)
			} else if !l.acknowledged[of] {
				l.t.Fatalf("%+v was refused, and yet is at offset %d", of, end)
			}
			if m.Offset != end || of.sequence <= latest[of.publisher] {
				l.t.Fatalf("%+v, at offset %d, is repeated or out of order", of, m.Offset)
			}
			latest[of.publisher] = of.sequence
			end++
		}
		more = len(page.Messages) > 0
	}
	if end == 0 || end < l.end {
		l.t.Errorf("the partition ends at %d, but clients have seen it reach %d", end, l.end)
	}
	l.report.count("messages acknowledged", len(l.acknowledged))
	l.history.check(l.cluster, "the partition")
}
