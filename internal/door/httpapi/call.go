package httpapi

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/broker/auth"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// call is one request and its answer.
type call struct {
	door    *door
	w       http.ResponseWriter
	r       *http.Request
	control *http.ResponseController
	ctx     context.Context

	who       *auth.Identity
	namespace string     // that the path names, if any
	broker    api.Broker // that namespace, as who may use it

	route    *route
	segments []string // of the path, without its namespace
	status   int      // of the answer; a handler may change it
	bodyRead bool
	// request is charged for the body and all that is made of it, and then for the answer alone.
	request *budget.Request
	holder  budget.Holder
	evicted atomic.Bool
}

// openRequest has the call charged to the broker's budget, until finish.
func (c *call) openRequest() (finish func()) {
	var mu sync.Mutex
	finished := false // after which the connection may be serving another call
	c.holder.Evict = func() {
		mu.Lock()
		defer mu.Unlock()
		if !finished {
			c.door.clients.Closed(c.r.RemoteAddr, "", budget.ErrEvicted)
			c.evicted.Store(true)
			_, _ = c.control.SetReadDeadline(time.Unix(1, 0)), c.control.SetWriteDeadline(time.Unix(1, 0))
		}
	}
	c.request = c.door.broker.Buffers().NewRequest(&c.holder)
	c.request.Encoded = jsonform.EncodedSize
	c.ctx = budget.With(c.ctx, c.request)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		finished = true
		c.request.Close()
	}
}

// deadline returns when the next read or write must be done.
func (c *call) deadline() time.Time {
	if c.evicted.Load() {
		return time.Unix(1, 0)
	}
	return time.Now().Add(c.door.StallTimeout)
}

// decode reads and checks a route's input.
func (c *call) decode(into any) error {
	if err := c.read(into); err != nil {
		return err
	}
	if err := c.route.check(into); err != nil {
		return cmp.Or(c.findSubject(), err)
	}
	return nil
}

// findSubject fails if the path is under a queue or a topic that is not there,
// which is the more useful refusal.
func (c *call) findSubject() (err error) {
	switch c.route.segments[0] {
	case "queues":
		_, err = c.broker.Queue(c.ctx, c.param("queue"))
	case "topics":
		_, err = c.broker.Topic(c.ctx, c.param("topic"))
	}
	return err
}

// read fills in a route's input, and refuses whatever else the request holds.
func (c *call) read(into any) error {
	if c.route.rawBody {
		return decodeQuery(c.r.URL.RawQuery, into)
	}
	body, err := c.readBody(c.door.Limits.RequestBytes, "request_bytes")
	if err != nil {
		return err
	}
	if err := c.request.Need(c.ctx, jsonform.Footprint(body)); err != nil {
		return err
	}
	if c.route.takesJSON() {
		if query := c.r.URL.RawQuery; query != "" {
			return api.ErrInvalid.Withf("unknown query parameter in %.64q: this route takes its fields in a JSON body", query)
		}
		return jsonform.Decode(body, into)
	}
	if err := jsonform.Decode(body, new(nothing)); err != nil {
		return api.ErrInvalid.Withf("the body cannot be used (%v): a %s takes its parameters in the query", err, c.r.Method)
	}
	return decodeQuery(c.r.URL.RawQuery, into)
}

// chunk is how much of a body is taken on trust, and how much of an answer
// must get through within one StallTimeout.
const chunk = 256 << 10

// readBody reads a body of up to limit bytes.
func (c *call) readBody(limit int, limitName string) ([]byte, error) {
	tooLarge := func() error {
		return api.ErrTooLarge.Withf("the body is larger than %v: send less at a time, or raise limits.%s", jsonform.Size(limit), limitName)
	}
	switch {
	case c.r.ContentLength == 0:
		return []byte{}, nil
	case c.r.ContentLength > int64(limit):
		return nil, tooLarge()
	}
	if coding := c.r.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
		return nil, api.ErrInvalid.Withf("Content-Encoding %.64q is not supported: send the body as it is", coding)
	}
	most := limit
	if c.r.ContentLength > 0 {
		most = int(c.r.ContentLength)
	}
	body, err := c.receive(most + 1)
	switch {
	case errors.Is(err, api.ErrUnavailable), errors.Is(err, api.ErrTooLarge):
		return nil, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, errTimeout.Withf("nothing more of the body came for %v: send the request again", c.door.StallTimeout)
	case err != nil:
		return nil, api.ErrInvalid.Withf("the body was cut short (%v): send the request again", err)
	case len(body) > limit:
		return nil, tooLarge()
	}
	// The deadline would else end a long poll.
	_ = c.control.SetReadDeadline(time.Time{})
	c.bodyRead = true
	return body, nil
}

// receive reads the body, up to most bytes, into a buffer that grows as they come. It allows a slow
// body, but not one that has stopped. Here and below, a ResponseWriter that has no deadlines simply goes without.
func (c *call) receive(most int) (body []byte, err error) {
	for len(body) < most {
		if len(body) == cap(body) {
			size := min(max(4*len(body), budget.Free), most)
			if err := c.request.Need(c.ctx, size-len(body)); err != nil {
				return nil, err
			}
			body = append(make([]byte, 0, size), body...)
		}
		_ = c.control.SetReadDeadline(c.deadline())
		n, err := c.holder.Read(c.r.Body, body[len(body):cap(body)])
		body = body[:len(body)+n]
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// Write sends data to a client that may be slow, but has not stopped reading.
func (c *call) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, chunk) {
		_ = c.control.SetWriteDeadline(c.deadline())
		if _, err := c.holder.Write(c.w, part); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

func (c *call) answer(contentType string, value any) error {
	var body bytes.Buffer
	if err := encodeLine(&body, value); err != nil {
		return err
	}
	c.send(contentType, body.Bytes())
	return nil
}

func (c *call) send(contentType string, body []byte) {
	// The call has had its effect, so a refusal would mislead: it is cut off instead.
	if !c.request.Hold(int64(cap(body))) {
		c.door.Logger.Warn("cutting off an HTTP client", "client", c.r.RemoteAddr, "error", budget.ErrExhausted)
		panic(http.ErrAbortHandler)
	}
	c.request.ResetTo(cap(body))
	c.w.Header().Set("Content-Type", contentType)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.w.WriteHeader(c.status)
	if _, err := c.Write(body); err != nil {
		c.door.Logger.Debug("an HTTP client did not take its answer", "client", c.r.RemoteAddr, "error", err)
	}
}

// encodeLine writes JSON on one line, with a filter's ">" left readable.
func encodeLine(to *bytes.Buffer, value any) error {
	encoder := json.NewEncoder(to)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// untilDrained returns a context for waiting, which also ends when the server
// begins to stop, the login ends, or an admin closes the connection.
func (c *call) untilDrained() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	leave := c.join(cancel)
	go func() {
		select {
		case <-c.door.Draining:
			cancel(nil)
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		leave()
		cancel(nil)
	}
}

// longPoll runs a call that may wait so long for a message.
func longPoll[Options, Result any](c *call, wait time.Duration, poll func(context.Context, Options) (Result, error), options Options) (Result, error) {
	if wait <= 0 {
		return poll(c.ctx, options)
	}
	ctx, cancel := c.untilDrained()
	defer cancel()
	result, err := poll(ctx, options)
	if errors.Is(err, context.Canceled) && !errors.Is(err, api.ErrOutcomeUnknown) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// number reads a segment of the path as a number.
func number(what, segment string) (int, error) {
	if what == "version" && (segment == "latest" || segment == "-1") {
		return api.Latest, nil
	}
	n, err := strconv.Atoi(segment)
	if err != nil || n < 0 {
		return 0, api.ErrInvalid.Withf("%.64q is not a valid %s: give its number", segment, what)
	}
	return n, nil
}
