package httpapi_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestPublishSaysWhoTookTheMessage(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("POST /publish/orders/eu", "1").is(200, `{"stored": false, "queues": 0, "subscribers": 0, "id": null, "partition": null}`)
	c.do("POST /publish/orders/eu?require_stored", "1").refused(409, "not_stored", "")
	c.do("PUT /queues/q", `{"filters": ["orders/#"]}`).is(201, `{}`)

	id := c.do("POST /publish/orders/eu?key=k+1&header=a:1&header=b:x:y&from=me&dedup_id=d&timestamp=2026-01-31T09:00:00+01:00", "a=b&c").
		is(200, `{"stored": true, "queues": 1, "duplicate": null}`).get("id")
	c.do("POST /publish/orders/eu?dedup_id=d", "again").is(200, fmt.Sprintf(`{"duplicate": true, "id": %q}`, id))
	c.do("POST /queues/q/pull", `{"limit": 9}`).is(200, fmt.Sprintf(`{"messages": [{"id": %q, "topic": "orders/eu", "key": "k 1",
		"value": "a=b&c", "headers": {"a": "1", "b": "x:y"}, "from": "me", "timestamp": "2026-01-31T08:00:00Z", "offset": null}]}`, id))
}

func TestLinesArePublishedAllOrNone(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("POST /publish-lines/t", "a\nb").is(200, `{"count": 2, "unwanted": 2}`)
	c.do("PUT /queues/q", `{"filters": ["t"], "max_messages": 3}`).is(201, `{}`)
	c.do("POST /publish-lines/t", "").is(200, `{"count": 0}`)
	c.do("POST /publish-lines/t?dedup_id=d&key=k", "\ufeffa\r\n \t\r\n b \r\n").is(200, `{"count": 2, "unwanted": 0, "results": null}`)
	c.do("POST /publish-lines/t", "c\nd").refused(429, "queue_full", "")
	c.do("POST /publish-lines/t?dedup_id=d&dedup_from=2&results=true", "b\nc").
		is(200, `{"count": 2, "duplicates": 1, "results": [{"duplicate": true}, {"queues": 1}]}`)
	c.do("POST /queues/q/pull", `{"limit": 9}`).is(200, `{"messages": [{"value": "a", "key": "k"}, {"value": " b ", "key": "k"}, {"value": "c"}]}`)
	c.do("PUT /queues/wide", `{"filters": ["w"]}`).is(201, `{}`)
	c.do("POST /publish-lines/w", "\xff\xfea\x00\n\x00\xe9\x00").is(200, `{"count": 2}`)
	c.do("POST /queues/wide/pull", `{"limit": 9}`).is(200, `{"messages": [{"value": "a"}, {"value": "é"}]}`)
	c.do("POST /publish-lines/t", strings.Repeat("a\n", 250_001)).refused(413, "too_large", "lines")
}

func TestDeliveryOptionsReachTheQueue(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", "").is(201, `{}`)
	c.do("POST /publish/?queue=q&deliver_after=1d", "later").is(200, `{"queues": 1}`)
	c.do("POST /publish/?queue=q&deliver_at=2999-01-01T00:00:00Z&deliver_after=1h", "").refused(400, "invalid", "")
	c.do("POST /publish/?queue=q", "plain").is(200, `{}`)
	c.do("POST /publish/?queue=q&priority=9&ttl=1h", "urgent").is(200, `{}`)
	c.do("GET /queues/q/messages?state=scheduled", "").is(200, `{"messages": [{"value": "later"}]}`)
	c.do("GET /queues/q/messages?state=pending", "").is(200, `{"messages": [{"value": "urgent", "priority": 9}, {"value": "plain"}]}`).
		get("messages.0.expires_at")
}

func TestTopicsArriveUnchanged(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["*"], "syntax": "prefix"}`).is(201, `{}`)
	for path, topic := range map[string]string{
		"a//b": "a//b", "/a/": "/a/", "a/../b": "a/../b", "./..": "./..", "v1.2/x+y": "v1.2/x+y", "a%2Fb%23%20%25": "a/b# %", "é/>": "é/>",
	} {
		c.answerOn(c.raw("POST /publish/"+path+" HTTP/1.1\nHost: localhost\n\n")).is(200, `{"stored": true}`)
		c.do("POST /queues/q/pull", "").is(200, fmt.Sprintf(`{"messages": [{"topic": %q, "value": ""}]}`, topic))
	}
}

func TestBytesAndEmptyKeysSurvive(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t?key_base64=+/8=", "\xff\xfe").is(200, `{}`)
	c.do("POST /publish/t?key=", "\ufeffx\r\n").is(200, `{}`)
	c.do("POST /publish", `{"messages": [{"topic": "t", "value_base64": "/w==", "key": null}, {"queue": "q", "value": "v", "key": ""}]}`).
		is(200, `{"results": [{"stored": true}, {"stored": true}]}`)
	c.do("POST /queues/q/pull", `{"limit": 9}`).is(200, `{"messages": [
		{"key": null, "key_base64": "+/8=", "value": null, "value_base64": "//4="},
		{"key": "", "value": "\ufeffx\r\n"},
		{"key": null, "key_base64": null, "value_base64": "/w=="},
		{"key": "", "topic": "direct:q"}]}`)
}

func TestANullValueIsNotAnEmptyOne(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t?null=true", "x").refused(400, "invalid", "keep one")
	c.do("POST /publish/t?null=true", "").is(200, `{}`)
	c.do("POST /publish/t", "").is(200, `{}`)
	c.do("POST /publish", `{"messages": [{"topic": "t", "value": null}, {"topic": "t", "value": ""}, {"topic": "t"}]}`).is(200, `{}`)
	for _, want := range []string{`"value":null`, `"value":""`, `"value":null`, `"value":""`, `"value":""`} {
		if got := c.do("POST /queues/q/pull", `{}`).body; !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRefusedBatchPublishesNothing(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", `{"filters": ["t"], "max_messages": 1}`).is(201, `{}`)
	c.do("POST /publish", `{"messages": [{"topic": "t"}, {"topic": "t", "value": "", "value_base64": "AA=="}]}`).
		refused(400, "invalid", "messages[1]: both value and value_base64")
	c.do("POST /publish", `{"messages": [{"topic": "t"}, {"topic": "t"}]}`).refused(429, "queue_full", `"q"`)
	c.do("POST /publish", `{}`).refused(400, "invalid", "messages is missing")
	c.do("GET /queues/q", "").is(200, `{"counts": {"pending": 0}}`)
}

func TestOversizedBodyIsRefusedUnread(t *testing.T) {
	c := serve(t, httpapi.Options{Limits: api.Limits{ValueBytes: 1024, RequestBytes: 4096}})
	c.do("POST /publish/t", strings.Repeat("x", 1024)).is(200, `{}`)
	c.answerOn(c.raw("POST /publish/t HTTP/1.1\nHost: localhost\nContent-Length: 1025\n\n")).refused(413, "too_large", "value_bytes")
	c.answerOn(c.raw("POST /publish HTTP/1.1\nHost: localhost\nContent-Length: 4097\nExpect: 100-continue\n\n")).
		refused(413, "too_large", "request_bytes")
	c.answerOn(c.raw("POST /publish/t HTTP/1.1\nHost: localhost\nTransfer-Encoding: chunked\n\n401\n"+strings.Repeat("x", 1025)+"\n")).
		refused(413, "too_large", "1KiB")
}

func TestClientThatSendsBeforeItReadsLearnsOfTheLimit(t *testing.T) {
	c := serve(t, httpapi.Options{Limits: api.Limits{ValueBytes: 1024}})
	conn := c.raw("POST /publish/t HTTP/1.1\nHost: localhost\nContent-Length: 16777216\n\n")
	if _, err := conn.Write(make([]byte, 16<<20)); err != nil {
		t.Fatal(err)
	}
	c.answerOn(conn).refused(413, "too_large", "value_bytes")
}
