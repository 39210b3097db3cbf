package httpapi

import (
	"cmp"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

var publishRoutes = []route{
	newRoute("POST /publish/{topic...}", "publish", "Publish the body as one message", publish, rawBody),
	newRoute("POST /publish-lines/{topic...}", "publishLines", "Publish each line of the body as a message, all or none", publishLines, rawBody),
	newRoute("POST /publish", "publishBatch", "Publish messages, all or none", publishBatch),
}

type publishQuery struct {
	Queue string `json:"queue" doc:"Sends the message to this queue alone."`
	jsonform.Key
	Headers       []string          `json:"header" doc:"A header, as key:value."`
	From          string            `json:"from"`
	Timestamp     time.Time         `json:"timestamp"`
	Partition     *int              `json:"partition"`
	DeliverAt     time.Time         `json:"deliver_at"`
	DeliverAfter  jsonform.Duration `json:"deliver_after"`
	TTL           jsonform.Duration `json:"ttl"`
	Priority      int               `json:"priority"`
	DedupID       string            `json:"dedup_id"`
	RequireStored bool              `json:"require_stored"`
	Retain        bool              `json:"retain"`
}

// message returns all of it but the value.
func (q publishQuery) message(c *call) (api.Message, error) {
	headers, headersErr := jsonform.ParseHeaders(q.Headers)
	m, err := jsonform.Message{
		Topic: c.param("topic"), Queue: q.Queue, Key: q.Key, Headers: jsonform.Headers(headers), From: q.From,
		Timestamp: q.Timestamp, Partition: q.Partition, DeliverAt: q.DeliverAt, DeliverAfter: q.DeliverAfter,
		TTL: q.TTL, Priority: q.Priority, DedupID: q.DedupID, RequireStored: q.RequireStored, Retain: q.Retain,
	}.API()
	return c.traced(m)[0], cmp.Or(headersErr, err)
}

func publish(c *call, q publishQuery) (out jsonform.PublishResult, err error) {
	m, err := q.message(c)
	if err != nil {
		return out, err
	}
	m.Value, err = c.readBody(c.door.Limits.ValueBytes, "value_bytes")
	if err != nil {
		return out, err
	}
	result, err := c.broker.Publish(c.ctx, m)
	return jsonform.FromPublishResult(result), err
}

func publishBatch(c *call, batch jsonform.Batch) (out jsonform.PublishResults, err error) {
	messages, err := batch.API()
	if err != nil {
		return out, err
	}
	results, err := c.broker.PublishBatch(c.ctx, c.traced(messages...))
	return jsonform.FromPublishResults(results), err
}
