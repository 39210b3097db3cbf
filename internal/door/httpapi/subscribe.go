package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// subscribe writes this stream:
//
//	: subscribed                     nothing published from here on is missed
//
//	data: {"topic": ...}             a message
//
//	event: dropped                   the client was too slow for some
//	data: {"dropped": 3, "total": 3}
//
//	: keep-alive                     after a silence
//
//	: closed                         by an admin, or with the login
func subscribe(c *call, q jsonform.SubscribeQuery) (out jsonform.Record, err error) {
	if len(q.Filters) == 0 {
		return out, api.ErrInvalid.Withf("filter is missing: give one or more, as in ?filter=orders/%%23")
	}
	match, err := jsonform.ParseHeaderMatch(q.Headers)
	if err != nil {
		return out, err
	}
	var seat broker.Seat
	defer seat.Leave()
	if err := seat.Take(c.door.broker.Guard(c.who, c.namespace)); err != nil {
		return out, err
	}
	subscription, err := c.broker.Subscribe(c.ctx, api.SubscribeConfig{
		Filters: q.Filters, Syntax: q.Syntax, MatchHeaders: match, ExcludeFrom: q.ExcludeFrom, Where: q.Where,
	})
	if err != nil {
		return out, err
	}
	defer subscription.Close()
	ctx, cancel := c.untilDrained()
	defer cancel()

	c.w.Header().Set("Content-Type", eventStreamType)
	c.w.Header().Set("Cache-Control", "no-store")
	c.w.Header().Set("X-Accel-Buffering", "no") // or nginx holds the events back
	events := eventStream{call: c, subscription: subscription, preview: q.Preview, records: make([]api.Record, 64)}
	cause := events.run(ctx)
	if refusal, ok := errors.AsType[*api.Error](context.Cause(ctx)); (ok && !refusal.Is(api.ErrClosed)) || errors.Is(cause, api.ErrUnauthenticated) {
		_, _ = c.Write([]byte(": closed\n\n")) // the stream ends either way
	}
	_ = c.control.SetWriteDeadline(time.Now().Add(time.Second)) // for the end of the stream
	c.door.Logger.Debug("an HTTP subscription ended", "client", c.r.RemoteAddr, "cause", cause)
	return out, nil
}

type eventStream struct {
	*call
	subscription api.Subscription
	preview      jsonform.Preview
	records      []api.Record
	unsent       bytes.Buffer
	skipped      int64 // the messages for which the broker had no memory to encode them
	reported     int64 // the drops that the client has been told of
}

// run returns why the stream ended.
func (s *eventStream) run(ctx context.Context) error {
	s.unsent.WriteString(": subscribed\n\n")
	for ctx.Err() == nil {
		if err := s.flush(); err != nil {
			return err
		}
		s.request.Reset()
		if err := s.addMessages(ctx); err != nil {
			return err
		}
		if total := s.subscription.Dropped() + s.skipped; total > s.reported {
			if err := s.add("event: dropped\ndata: ", jsonform.Dropped{Dropped: total - s.reported, Total: total}); err != nil {
				return err
			}
			s.reported = total
		}
	}
	return errors.Join(ctx.Err(), s.flush())
}

// addMessages waits for messages, or until a keep-alive is due.
func (s *eventStream) addMessages(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.door.KeepAlive)
	defer cancel()
	n, err := s.subscription.Receive(ctx, s.records)
	defer clear(s.records[:n])
	if errors.Is(err, context.DeadlineExceeded) {
		s.unsent.WriteString(": keep-alive\n\n")
		return nil
	}
	cost := 0
	for _, record := range s.records[:n] {
		cost += len(record.Value) + s.request.EncodedSize(record.Value) + s.request.EncodedSize(record.Key)
	}
	if s.request.NeedToDeliver(s.ctx, cost) != nil {
		s.skipped += int64(n)
		return err
	}
	for _, record := range s.records[:n] {
		shape := jsonform.FromRecord(record)
		s.preview.Cut(&shape)
		if err := s.add("data: ", shape); err != nil {
			return err
		}
	}
	return err
}

func (s *eventStream) add(lead string, data any) error {
	s.unsent.WriteString(lead)
	if err := encodeLine(&s.unsent, data); err != nil {
		return err
	}
	s.unsent.WriteByte('\n')
	if s.unsent.Len() >= chunk {
		return s.flush()
	}
	return nil
}

func (s *eventStream) flush() error {
	if _, err := s.Write(s.unsent.Bytes()); err != nil {
		return err
	}
	// One large message must not keep its memory for the life of the stream.
	s.unsent.Reset()
	if s.unsent.Cap() > chunk/4 {
		s.unsent = bytes.Buffer{}
	}
	err := s.control.Flush()
	_ = s.control.SetWriteDeadline(time.Time{}) // under HTTP/2 it would end an idle stream
	return err
}

// postponeStream answers a browser's EventSource, if a refusal is one that passes, and
// reports whether it has. A browser gives up for good on any status but 200, and
// reconnects when a stream ends. So it is given a stream of just the reason:
//
//	retry: 1000
//	event: unavailable
//	data: {"status": 503, "code": "unavailable", ...}
func postponeStream(w http.ResponseWriter, r *http.Request, err error) bool {
	if !IsEventSource(r) {
		return false
	}
	problem := problemOf(http.Header{}, err)
	switch problem.Status {
	case http.StatusServiceUnavailable, http.StatusGatewayTimeout, http.StatusTooManyRequests:
	default:
		return false
	}
	w.Header().Set("Content-Type", eventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	// These fail only if the client has gone.
	_, _ = io.WriteString(w, "retry: 1000\nevent: unavailable\ndata: ")
	_ = json.NewEncoder(w).Encode(problem)
	_, _ = io.WriteString(w, "\n")
	return true
}

const eventStreamType = "text/event-stream"

// IsEventSource reports whether a request subscribes as a browser's EventSource does.
func IsEventSource(r *http.Request) bool {
	return r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/subscribe") && strings.Contains(r.Header.Get("Accept"), eventStreamType)
}
