package kafka

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
)

const (
	// maxFetchBytes bounds a reply, beyond its first record.
	maxFetchBytes = 8 << 20
	// replyCopies is how often records are in memory: as found, in a buffer that grows, and in the reply.
	replyCopies = 3
	// maxFetchWait bounds how long the connection of a client that has gone is kept.
	maxFetchWait = time.Minute
)

// fetching is one fetch. Each pass adds to what the ones before have found.
type fetching struct {
	*conn
	version      int16
	reads        []read
	bytes, limit int
	charged      int // to the request, for records
	// urgent says that more waiting is no use: something is refused, or does not fit.
	urgent  bool
	wake    chan struct{}
	unwatch map[watched]func()
	relayed relayedFetch
}

// watched is a topic in one broker.
type watched struct {
	broker *broker.Broker
	topic  string
}

// read is a fetch's business with one partition.
type read struct {
	topic  string
	next   int64
	limit  int
	answer *kmsg.FetchResponseTopicPartition
	found  *buffer // nil until there is something
	inGap  bool    // see passGap
}

// fetch starts no session, so clients name all of their partitions every time.
func (c *conn) fetch(req *kmsg.FetchRequest, resp *kmsg.FetchResponse) {
	if req.SessionID != 0 && req.SessionEpoch > 0 {
		resp.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return
	}
	f := &fetching{conn: c, version: req.Version, limit: min(int(req.MaxBytes), maxFetchBytes), wake: make(chan struct{}, 1), unwatch: map[watched]func(){}}
	defer f.stopWatching()
	defer f.withoutRelayed(func() { c.restyle(resp) })
	resp.Topics = make([]kmsg.FetchResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		answers := make([]kmsg.FetchResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.FetchResponseTopic{Topic: t.Topic, Partitions: answers}
		for j, p := range t.Partitions {
			answers[j].Default()
			answers[j].Partition, answers[j].RecordBatches = p.Partition, []byte{}
			if c.relays(p.Partition) {
				f.relayed.add(c, p.Partition, kmsg.FetchRequestTopic{Topic: t.Topic, Partitions: t.Partitions[j : j+1]}, &answers[j])
				continue
			}
			f.reads = append(f.reads, read{topic: t.Topic, next: p.FetchOffset, limit: int(p.PartitionMaxBytes), answer: &answers[j]})
		}
	}
	f.limit /= max(len(f.relayed)+min(len(f.reads), 1), 1) // each slice that is relayed has a share
	timeout := time.NewTimer(min(time.Duration(req.MaxWaitMillis)*time.Millisecond, maxFetchWait))
	defer timeout.Stop()
	for f.pass(); !f.urgent && f.bytes < int(req.MinBytes); f.pass() {
		select {
		case <-f.wake:
		case <-f.nextRelay():
		case <-f.pressure():
			f.urgent = !c.request.Pool.Ample()
		case <-timeout.C:
			return
		case <-c.ctx.Done():
			return
		}
	}
}

// pressure tells a fetch that holds records while it waits for more when to see if others need the memory.
func (f *fetching) pressure() <-chan time.Time {
	if f.bytes < budget.Free {
		return nil
	}
	return time.After(time.Second / 4)
}

// pass opens each partition anew, so a client that has lost the right to one gets no more of it.
func (f *fetching) pass() {
	for i := range f.reads {
		r := &f.reads[i]
		p, err := f.partition(r.topic, r.answer.Partition)
		if err == nil {
			f.watch(r.topic, p)
			err = f.gather(r, p)
			valid := p.Range()
			if r.inGap && r.found == nil {
				valid.Latest = r.next
			}
			r.answer.HighWatermark, r.answer.LastStableOffset, r.answer.LogStartOffset = valid.Latest, valid.Latest, valid.Earliest
		}
		// What was found before an error is served. The next fetch meets it first.
		f.urgent = f.urgent || err != nil
		if err != nil && len(r.answer.RecordBatches) == 0 {
			f.refuseRead(r.answer, err)
		}
	}
	f.askRelayed()
}

func (f *fetching) refuseRead(answer *kmsg.FetchResponseTopicPartition, err error) {
	answer.ErrorCode = f.code(topicCodes, err)
	answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = -1, -1, -1
}

// watch also ends the wait when a slice is no longer led here, since that does not end the connection.
func (f *fetching) watch(topic string, p broker.Partition) {
	b, _ := f.serving()
	key := watched{b, topic}
	if f.unwatch[key] != nil {
		return
	}
	stop := p.Watch(f.wake)
	f.unwatch[key] = stop
	if f.wide != nil {
		spare := context.AfterFunc(b.Shard().Context(), func() {
			select {
			case f.wake <- struct{}{}:
			default:
			}
		})
		f.unwatch[key] = func() {
			spare()
			stop()
		}
	}
}

func (f *fetching) gather(r *read, p broker.Partition) error {
	for f.bytes == 0 || f.bytes < f.limit {
		end := p.Range().Latest
		block, err := p.Block(r.next)
		if block == nil && err == nil && r.next < end && r.found == nil {
			f.passGap(r, p, end)
		}
		if block == nil {
			return err
		}
		// While the broker is short of memory, replies are smaller.
		step := block.Footprint() + budget.Free
		switch missing := replyCopies*(f.bytes+step) - f.charged; {
		case missing <= 0:
		case f.request.Try(missing):
			f.charged += missing
		case f.bytes > 0:
			f.limit = f.bytes
			continue
		default:
			if err := f.request.Need(f.ctx, missing); err != nil {
				return err
			}
			f.charged += missing
			continue // to read the block again, which was not kept meanwhile
		}
		if r.found == nil {
			r.found = f.borrow()
			f.borrowed = append(f.borrowed, r.found)
		}
		had := len(r.found.bytes)
		limit := min(r.limit, had+f.limit-f.bytes)
		r.found.bytes, r.next = batch.Append(r.found.bytes, block, r.next, r.topic, min(limit, had+step), f.bytes == 0)
		if len(r.found.bytes) > had {
			r.answer.RecordBatches, f.bytes = r.found.bytes, f.bytes+len(r.found.bytes)-had
		}
		if r.next < int64(block.End()) && (limit <= had+step || len(r.found.bytes) == had) {
			break
		}
	}
	f.urgent = true
	return nil
}

func (f *fetching) stopWatching() {
	for _, stop := range f.unwatch {
		stop()
	}
}
