package httpapi_test

import (
	"bufio"
	"io"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/httpapi"
)

type events struct {
	client
	body   io.Closer
	reader *bufio.Reader
}

func (c client) subscribe(query string) events {
	c.Helper()
	response, err := c.server.Client().Do(c.request("GET /subscribe?"+query, ""))
	if err != nil {
		c.Fatal(err)
	}
	c.Cleanup(func() { response.Body.Close() })
	e := events{c, response.Body, bufio.NewReader(response.Body)}
	if kind, first := response.Header.Get("Content-Type"), e.next(); kind != "text/event-stream" || first != ": subscribed" {
		c.Fatalf("the stream is %s, and begins %q", kind, first)
	}
	return e
}

// next returns the lines of one event, or "" at the clean end of the stream.
func (e events) next() string {
	e.Helper()
	for event := ""; ; {
		line, err := e.reader.ReadString('\n')
		event += line
		if strings.HasSuffix(event, "\n\n") || err == io.EOF && event == "" {
			return strings.TrimSpace(event)
		}
		if err != nil {
			e.Fatalf("%v after %.100q", err, event)
		}
	}
}

func (e events) data(text string) answer {
	return answer{t: e.T, line: "an event", status: 200, body: text}
}

func (e events) expect(want string) {
	e.Helper()
	e.data(strings.TrimPrefix(e.next(), "data: ")).is(200, want)
}

// publish returns how many subscribers took a message of that size.
func (c client) publish(topic string, size int) int {
	c.Helper()
	result, err := c.broker.Publish(c.Context(), api.Message{Topic: topic, Value: []byte(strings.Repeat("x", size))})
	if err != nil {
		c.Fatal(err)
	}
	return result.Subscribers
}

func TestSubscriberGetsWhatItSelects(t *testing.T) {
	c := serve(t, httpapi.Options{})
	e := c.subscribe("filter=a/+/c&filter=b/%23&filter=!b/no&header=t:1&header=t:2&exclude_from=me")
	for _, path := range []string{"z?header=t:1", "b/no?header=t:1", "b?header=t:3", "b?header=t:1&from=me"} {
		c.do("POST /publish/"+path, "no").is(200, `{"subscribers": 0}`)
	}
	c.do("POST /publish/a/b/c?header=t:1", "one\n\ndata: forged").is(200, `{"subscribers": 1}`)
	c.do("POST /publish/b/x?header=t:2", "two").is(200, `{"subscribers": 1}`)
	e.expect(`{"topic": "a/b/c", "value": "one\n\ndata: forged", "id": null}`)
	e.expect(`{"topic": "b/x", "value": "two"}`)
}

func TestBadSubscriptionIsRefusedBeforeTheStream(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("GET /subscribe", "").refused(400, "invalid", "filter is missing")
	c.do("GET /subscribe?filter=a/>/b", "").refused(400, "invalid", "a/>/b")
	c.do("GET /subscribe?filter=a&header=type", "").refused(400, "invalid", "key:value")
}

func TestIdleStreamIsKeptAliveUntilItsClientGoes(t *testing.T) {
	c := serve(t, httpapi.Options{KeepAlive: time.Millisecond})
	e := c.subscribe("filter=t")
	if got := e.next(); got != ": keep-alive" {
		t.Fatalf("got %q", got)
	}
	e.body.Close()
	c.until("the subscription is gone", func() bool { return c.publish("t", 1) == 0 })
}

func TestSlowSubscriberIsToldOfEveryDrop(t *testing.T) {
	c := serve(t, httpapi.Options{})
	e := c.subscribe("filter=t")
	const sent = 48
	for range sent {
		c.publish("t", 1<<20)
	}
	received, dropped := 0, 0
	for received+dropped < sent {
		data, isDrop := strings.CutPrefix(e.next(), "event: dropped\ndata: ")
		if !isDrop {
			received++
			continue
		}
		n, _ := strconv.Atoi(e.data(data).get("dropped"))
		dropped += n
		e.data(data).is(200, `{"total": `+strconv.Itoa(dropped)+`}`)
	}
	if dropped == 0 || received+dropped != sent {
		t.Errorf("of %d, %d were received and %d dropped", sent, received, dropped)
	}
}

func TestStalledSubscriberIsCutOff(t *testing.T) {
	c := serve(t, httpapi.Options{StallTimeout: 200 * time.Millisecond})
	c.subscribe("filter=t")
	c.until("the subscription is gone", func() bool {
		c.publish("t", 1<<19)
		explanation, err := c.broker.Why(t.Context(), api.WhyQuery{Topic: "t"})
		if err != nil {
			t.Fatal(err)
		}
		return explanation.Subscribers == 0
	})
}
