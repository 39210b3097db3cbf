package kafka

import (
	"reflect"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// relayed are the partitions of one request that [conn.relays], by their slices. T is the request's
// type for a topic, of which each partition has its own, and A the reply's type for a partition.
type relayed[T, A any] map[int]*relayedPart[T, A]

type relayedPart[T, A any] struct {
	topics  []T
	answers []*A
}

func (r *relayed[T, A]) add(c *conn, partition int32, topic T, answer *A) {
	if *r == nil {
		*r = relayed[T, A]{}
	}
	index := c.wide.sliceOf(partition)
	part := (*r)[index]
	if part == nil {
		part = new(relayedPart[T, A])
		(*r)[index] = part
	}
	part.topics, part.answers = append(part.topics, topic), append(part.answers, answer)
}

// ask sends each slice its request, and then fills in all answers.
func (r relayed[T, A]) ask(c *conn, request func([]T) kmsg.Request, answer func(reply kmsg.Response, topic int) A, refuse func(*A, error)) {
	requests, failures := map[int]kmsg.Request{}, map[int]error{}
	for index, part := range r {
		requests[index] = request(part.topics)
		failures[index] = c.send(index, requests[index])
	}
	for index, part := range r {
		var reply kmsg.Response
		err := failures[index]
		if err == nil {
			reply, err = c.receive(index, requests[index])
		}
		if err == nil && !answersEach(reply, len(part.topics)) {
			err = errLedElsewhere
		}
		for i, place := range part.answers {
			if err != nil {
				refuse(place, err)
			} else {
				*place = answer(reply, i)
			}
		}
	}
}

// answersEach reports whether a reply has so many topics, of one partition each.
func answersEach(reply kmsg.Response, count int) bool {
	topics := reflect.ValueOf(reply).Elem().FieldByName("Topics")
	for i := range topics.Len() {
		if topics.Index(i).FieldByName("Partitions").Len() != 1 {
			return false
		}
	}
	return topics.Len() == count
}

type (
	relayedProduce = relayed[kmsg.ProduceRequestTopic, kmsg.ProduceResponseTopicPartition]
	relayedFetch   = relayed[kmsg.FetchRequestTopic, kmsg.FetchResponseTopicPartition]
)

// relayProduce waits for the answers, so that a partition's batches stay in order if its leader moves here.
func (c *conn) relayProduce(r relayedProduce, a *appends, resp *kmsg.ProduceResponse) {
	if r == nil {
		return
	}
	r.ask(c, func(topics []kmsg.ProduceRequestTopic) kmsg.Request {
		return &kmsg.ProduceRequest{Version: resp.Version, Acks: -1, Topics: topics}
	}, func(reply kmsg.Response, topic int) kmsg.ProduceResponseTopicPartition {
		produced := reply.(*kmsg.ProduceResponse)
		answer := produced.Topics[topic].Partitions[0]
		resp.ThrottleMillis = max(resp.ThrottleMillis, produced.ThrottleMillis)
		if refusal := kerr.ErrorForCode(answer.ErrorCode); refusal != nil {
			a.refusal = refusal
		}
		return answer
	}, a.refuse)
}

// relayInterval is how often a fetch that waits asks again for its relayed partitions. It does not wait
// at their leaders, since it could not be called back from there when another partition has something.
const relayInterval = 50 * time.Millisecond

// askRelayed follows each pass. Any record or refusal ends the wait.
func (f *fetching) askRelayed() {
	if f.relayed == nil {
		return
	}
	before := f.request.Charged()
	f.relayed.ask(f.conn, func(topics []kmsg.FetchRequestTopic) kmsg.Request {
		request := kmsg.NewPtrFetchRequest()
		request.Version, request.MaxBytes, request.Topics = f.version, int32(f.limit), topics
		return request
	}, func(reply kmsg.Response, topic int) kmsg.FetchResponseTopicPartition {
		answer := reply.(*kmsg.FetchResponse).Topics[topic].Partitions[0]
		f.urgent = f.urgent || answer.ErrorCode != 0 || len(answer.RecordBatches) > 0
		return answer
	}, func(answer *kmsg.FetchResponseTopicPartition, err error) {
		f.urgent = true
		f.refuseRead(answer, err)
	})
	if !f.urgent {
		f.request.ResetTo(before)
	}
}

func (f *fetching) nextRelay() <-chan time.Time {
	if f.relayed == nil {
		return nil
	}
	return time.After(relayInterval)
}

// withoutRelayed runs restyle, which must not see the batches that another door has styled.
func (f *fetching) withoutRelayed(restyle func()) {
	styled := map[*kmsg.FetchResponseTopicPartition][]byte{}
	for _, part := range f.relayed {
		for _, answer := range part.answers {
			styled[answer], answer.RecordBatches = answer.RecordBatches, nil
		}
	}
	restyle()
	for answer, batches := range styled {
		answer.RecordBatches = batches
	}
}
