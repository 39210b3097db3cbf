package kafka

import (
	"errors"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/kafka/batch"
	"github.com/fanlog/fanlog/internal/machine/table/dedup"
)

var errAcks = errors.New("acks must be 0, 1 or -1 (all)")

// storageErrorVersion is the first of Produce whose clients know KAFKA_STORAGE_ERROR, and so retry it.
const storageErrorVersion = 4

var oldProduceCodes = produceCodes.but(codes{{api.ErrDiskFull, kerr.NotLeaderForPartition}})

var decoders = sync.Pool{New: func() any { return new(batch.Decoder) }}

// appends are a request's batches that have been proposed and not yet answered.
type appends struct {
	promise
	places []*kmsg.ProduceResponseTopicPartition // of each proposal's answer
	// refusal is the last of any batch of the request.
	refusal error
	codes   codes
}

// produce answers once the batches are on disk, for acks=1 as for all.
func (c *conn) produce(req *kmsg.ProduceRequest, resp *kmsg.ProduceResponse) promise {
	c.awaitRate()
	decoder := decoders.Get().(*batch.Decoder)
	if !c.request.Pool.Ample() {
		*decoder = batch.Decoder{}
	}
	before := c.request.Charged()
	decoder.Charge = func(footprint int) error {
		if before+footprint < c.request.Charged() {
			c.request.ResetTo(before + footprint)
		}
		// Room for the blocks is taken at the same time, or all who had expanded would wait for that.
		blocks := min(footprint, c.server.broker.Limits().RequestBytes)
		if err := c.request.Await(c.ctx, int64(before+footprint+blocks)); err != nil {
			return err
		}
		return c.request.Need(c.ctx, before+footprint-c.request.Charged())
	}
	a := &appends{codes: produceCodes}
	if req.Version < storageErrorVersion {
		a.codes = oldProduceCodes
	}
	var elsewhere relayedProduce
	refusal := checkProduce(req)
	resp.Topics = make([]kmsg.ProduceResponseTopic, len(req.Topics))
	for i, t := range req.Topics {
		answers := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, Partitions: answers}
		var config api.TopicConfig
		unfit := refusal
		for j, p := range t.Partitions {
			answers[j].Default()
			answers[j].Partition, answers[j].BaseOffset = p.Partition, -1
			if refusal == nil && c.relays(p.Partition) {
				elsewhere.add(c, p.Partition, kmsg.ProduceRequestTopic{Topic: t.Topic, Partitions: t.Partitions[j : j+1]}, &answers[j])
				continue
			}
			if refusal == nil && (j == 0 || c.wide != nil) {
				config, unfit = c.openToProduce(t.Topic, p.Partition)
			}
			err := unfit
			if err == nil {
				err = c.propose(a, decoder, t.Topic, config, p.Records, &answers[j])
			}
			a.refuse(&answers[j], err)
		}
	}
	decoder.Charge, resp.ThrottleMillis = nil, c.throttleMillis()
	if size := decoder.Footprint(); size <= budget.Small || (size <= 2*pooledBytes && c.request.Pool.Ample()) {
		decoders.Put(decoder)
	}
	c.relayProduce(elsewhere, a, resp)
	silent, client := req.Acks == 0, c.clientID
	a.keep = func() kmsg.Response {
		c.await(a)
		switch {
		case a.refusal != nil && silent:
			// Closing is the only way to tell it, and has it look at the topic again.
			c.end(api.ErrInvalid.Withf("a batch that was sent with acks=0 is lost: %v", a.refusal))
		case a.refusal != nil:
			// Before version 8 the answer has no room for the cause, and few clients show it.
			c.server.Clients.Note("refused a batch", c.remote(), client, a.refusal)
		}
		if silent {
			return nil
		}
		return resp
	}
	return a.promise
}

func checkProduce(req *kmsg.ProduceRequest) error {
	switch {
	case req.Acks < -1 || req.Acks > 1:
		return errAcks
	case orEmpty(req.TransactionID) != "":
		return batch.ErrTransactional
	}
	return nil
}

// openToProduce runs before anything is decompressed.
func (c *conn) openToProduce(topic string, partition int32) (config api.TopicConfig, err error) {
	if c.wide != nil {
		if err := c.enter(c.wide.sliceOf(partition), false); err != nil {
			return config, err
		}
	}
	b, _ := c.serving()
	config, err = c.broker().TopicConfig(b.Provisional(c.ctx), topic)
	return config, b.ConfirmRefusal(err)
}

func (c *conn) propose(a *appends, decoder *batch.Decoder, topic string, config api.TopicConfig, records []byte, answer *kmsg.ProduceResponseTopicPartition) error {
	if a.bytes > maxOwedBytes || (a.bytes > budget.Small && !c.request.Pool.Ample()) { // or a small request could expand to any size
		c.await(a)
	}
	decoded, err := decoder.Decode(records, topic, c.server.broker.Limits().RequestBytes)
	if err != nil {
		return err
	}
	if err := admit(config, len(records), decoded.Messages, answer); err != nil {
		return err
	}
	c.server.codecs.note(c.namespace, topic, batch.CodecOf(records))
	b := broker.Batch{Topic: topic, Partition: int(answer.Partition), Messages: decoded.Messages}
	if decoded.Producer >= 0 {
		b.Sequence = &dedup.Sequence{Producer: uint64(decoded.Producer), Epoch: uint16(decoded.Epoch), First: decoded.Sequence}
	}
	c.broker().Pace(len(decoded.Messages)) // it is the next request that waits
	const perMessage = 128                 // what the broker holds beside its bytes, until it is answered
	_, session := c.serving()
	a.proposals, a.places = append(a.proposals, session.Append(c.ctx, c.namespace, b)), append(a.places, answer)
	a.bytes += decoded.Size + perMessage*len(decoded.Messages)
	return nil
}

// await fills in the answers. It may run on the outbox's goroutine.
func (c *conn) await(a *appends) {
	for i, pending := range a.proposals {
		results, err := pending.Wait(c.server.Alive)
		a.refuse(a.places[i], err)
		if err == nil {
			a.places[i].BaseOffset = results[0].Offset
		}
	}
	a.proposals, a.places, a.bytes = nil, nil, 0
}

func (a *appends) refuse(answer *kmsg.ProduceResponseTopicPartition, err error) {
	if err != nil {
		answer.ErrorCode, answer.ErrorMessage = a.codes.explain(err)
		a.refusal = err
	}
}

var producerIDCodes = groupCodes.but(codes{{api.ErrForbidden, kerr.ClusterAuthorizationFailed}})

// initProducerID gives a new id even to a producer that names its old one, as Kafka
// does outside transactions.
func (c *conn) initProducerID(req *kmsg.InitProducerIDRequest, resp *kmsg.InitProducerIDResponse) {
	resp.ProducerEpoch = -1
	if orEmpty(req.TransactionalID) != "" {
		resp.ErrorCode = c.code(produceCodes, batch.ErrTransactional)
		return
	}
	id, err := c.broker().NewProducerID(c.ctx)
	resp.ErrorCode = c.code(producerIDCodes, err)
	if err == nil {
		resp.ProducerID, resp.ProducerEpoch = int64(id), 0
	}
}
