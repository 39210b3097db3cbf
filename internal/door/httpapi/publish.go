package httpapi

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// message returns all that a request says of it but the value.
func (c *call) message(q jsonform.PublishQuery) (api.Message, error) {
	headers, headersErr := jsonform.ParseHeaders(q.Headers)
	m, err := jsonform.Message{
		Topic: c.param("topic"), Queue: q.Queue, Key: q.Key, Headers: jsonform.Headers(headers), From: q.From,
		Timestamp: q.Timestamp, Partition: q.Partition, DeliverAt: q.DeliverAt, DeliverAfter: q.DeliverAfter,
		TTL: q.TTL, Priority: q.Priority, DedupID: q.DedupID, RequireStored: q.RequireStored, Retain: q.Retain, ReplyFields: q.ReplyFields,
	}.API()
	return c.traced(m)[0], cmp.Or(headersErr, err)
}

func publish(c *call, q jsonform.ValueQuery) (out jsonform.PublishResult, err error) {
	m, err := c.message(q.PublishQuery)
	if err != nil {
		return out, err
	}
	m.Value, err = c.readBody(c.door.Limits.ValueBytes, "value_bytes")
	if err != nil {
		return out, err
	}
	if q.Null && len(m.Value) > 0 {
		return out, api.ErrInvalid.Withf("both null and a body are given: keep one")
	} else if q.Null {
		m.Value = nil
	}
	result, err := c.broker.Publish(c.ctx, m)
	return jsonform.FromPublishResult(result), err
}

func publishBatch(c *call, batch jsonform.Batch) (out jsonform.PublishResults, err error) {
	messages, err := batch.API()
	if err == nil {
		err = attachEnvelopes(messages, batch.Envelopes)
	}
	if err != nil {
		return out, err
	}
	results, err := c.broker.PublishBatch(c.ctx, c.traced(messages...))
	return jsonform.FromPublishResults(results), err
}

// publishLines is for bulk: in a JSON batch, the JSON costs more than the publish.
func publishLines(c *call, q jsonform.LinesQuery) (out jsonform.LinesResult, err error) {
	shared, err := c.message(q.PublishQuery)
	if err != nil {
		return out, err
	}
	body, err := c.readBody(c.door.Limits.RequestBytes, "request_bytes")
	if err != nil {
		return out, err
	}
	const perLine = 512 // as a message, and as its result
	if err := c.request.Need(c.ctx, perLine*min(bytes.Count(body, []byte("\n")), jsonform.MaxItems)); err != nil {
		return out, err
	}
	messages, err := splitLines(usertext.Decode(body), shared)
	if err != nil {
		return out, err
	}
	for i := 0; i < len(messages) && q.DedupID != ""; i++ {
		messages[i].DedupID += "-" + strconv.Itoa(cmp.Or(q.DedupFrom, 1)+i)
	}
	results, err := c.broker.PublishBatch(c.ctx, messages)
	return jsonform.FromLinesResults(results, q.Results), err
}

// splitLines gives a copy of m for each line that is not blank.
func splitLines(body []byte, m api.Message) ([]api.Message, error) {
	lines := bytes.Count(bytes.TrimSuffix(body, []byte("\n")), []byte("\n")) + 1
	if lines > jsonform.MaxItems {
		return nil, api.ErrTooLarge.Withf("the body has more than %d lines: send it in parts", jsonform.MaxItems)
	}
	messages := make([]api.Message, 0, lines)
	for line := range bytes.Lines(body) {
		m.Value = bytes.TrimRight(line, "\r\n")
		if len(bytes.TrimSpace(line)) > 0 {
			messages = append(messages, m)
		}
	}
	return messages, nil
}

// traced gives the request's W3C trace context to each message that has none,
// since that is where an instrumented HTTP client puts it.
func (c *call) traced(messages ...api.Message) []api.Message {
	// Each message gets a copy, so more than the standard needs is left behind.
	const mostBytes = 512
	parent, state := c.r.Header.Get("Traceparent"), strings.Join(c.r.Header.Values("Tracestate"), ",")
	if parent == "" || len(parent) > mostBytes {
		return messages
	}
	context := api.Headers{{Key: "traceparent", Value: parent}}
	if state != "" && len(state) <= mostBytes {
		context = append(context, api.Header{Key: "tracestate", Value: state})
	}
	for i := range messages {
		if m := &messages[i]; m.Headers.Get("traceparent") == "" {
			m.Headers = append(m.Headers, context...)
		}
	}
	return messages
}

func publishToTopic(c *call, t api.Topic, batch jsonform.Batch) (out jsonform.PublishResults, err error) {
	name := t.Name()
	for i := range batch.Messages {
		m := &batch.Messages[i]
		m.Topic = cmp.Or(m.Topic, name)
		if m.Queue != "" {
			return out, api.ErrInvalid.Withf("messages[%d] names a queue: send it with POST /publish", i)
		}
		if first, _, _ := strings.Cut(m.Topic, "/"); first != name {
			return out, api.ErrInvalid.Withf("messages[%d]: topic %.200q is not under %q: start it with %q, or send it with POST /publish",
				i, m.Topic, name, name+"/")
		}
	}
	return publishBatch(c, batch)
}
