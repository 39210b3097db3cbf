package httpapi_test

import (
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/internal/door/httpapi"
)

func TestEveryRefusalIsAProblemDocument(t *testing.T) {
	c := serve(t, httpapi.Options{})
	for _, path := range []string{"/nope", "/queues/", "/queues/a/b", "/ns//queues", "/ns/a/nope"} {
		c.do("GET "+path, "").refused(404, "no_route", path)
	}
	if allow := c.do("POST /queues/q", "").refused(405, "method_not_allowed", "PUT").header.Get("Allow"); allow != "GET, HEAD, PUT, PATCH, DELETE" {
		t.Errorf("Allow is %q", allow)
	}
	c.do("PUT /queues/q", `{"filtres": []}`).refused(400, "invalid", `unknown field "filtres": did you mean "filters"?`)
	c.do("PUT /queues/q", `filters=a`).refused(400, "invalid", "not JSON")
	c.do("PUT /queues/q?lease=1s", "").refused(400, "invalid", "lease")
	c.do("PUT /queues/q", "x", "Content-Encoding: gzip").refused(400, "invalid", "gzip")
	c.do("GET /queues?limt=1", "").refused(400, "invalid", `unknown query parameter "limt": did you mean "limit"?`)
	c.do("GET /queues?limit=1&limit=2", "").refused(400, "invalid", "limit is given twice")
	c.do("GET /queues?limit=ten", "").refused(400, "invalid", `limit: expected a whole number, not "ten"`)
	c.do("GET /queues?prefix=100%", "").refused(400, "invalid", "%25")
	c.do("GET /queues", "").is(200, `{"queues": []}`)
}

func TestBodyIsJSONWhateverItsType(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /queues/q", " \r\n").is(201, `{}`)
	for _, kind := range []string{"", "text/plain", "application/json; charset=utf-8", "multipart/form-data"} {
		c.do("PUT /queues/q", "\ufeff{\r\n\"lease\": \"7s\"}\r\n", "Content-Type: "+kind, "Accept: text/html").is(200, `{"lease": "7s"}`)
	}
}

func TestNamespacesAreApart(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.do("PUT /ns/a/queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	c.do("POST /publish/t", "").is(200, `{"queues": 0}`)
	c.do("POST /ns/a/publish/t", "").is(200, `{"queues": 1}`)
	c.do("PUT /ns/a%2Fb/queues/q", "").refused(400, "invalid", "a/b")
	c.do("GET /ns?limit=1", "").is(200, `{"namespaces": ["a"], "next_cursor": "a"}`)
	c.do("GET /ns?cursor=a", "").is(200, `{"namespaces": ["default"], "next_cursor": null}`)
	c.do("DELETE /ns/a", "").is(200, `{}`)
	c.do("GET /ns", "").is(200, `{"namespaces": ["default"]}`)
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	c := serve(t, httpapi.Options{CORSOrigins: []string{"https://App.example:443/"}})
	for _, origin := range []string{"https://other.example", "http://app.example", "http://localhost:1", "null"} {
		c.do("PUT /queues/q", "", "Origin: "+origin).refused(403, "forbidden", "--cors-origin")
		c.do("POST /nope", "", "Origin: "+origin).refused(403, "forbidden", origin)
		c.do("OPTIONS /queues/q", "", "Origin: "+origin, "Access-Control-Request-Method: PUT").refused(403, "forbidden", origin)
		if got := c.do("GET /queues", "", "Origin: "+origin).is(200, `{"queues": []}`).header.Get("Access-Control-Allow-Origin"); got != "" {
			t.Errorf("%s may read, as %q", origin, got)
		}
	}
	c.do("PUT /queues/q", "", "Sec-Fetch-Site: cross-site").refused(403, "forbidden", "")
	for _, host := range []string{"other.example", "localhost.other.example:8080", "127.0.0.1.other.example"} {
		c.do("GET /queues", "", "Host: "+host).refused(403, "forbidden", host)
	}

	for _, host := range []string{"LocalHost:8080", "[::1]:8080", "app.example"} {
		c.do("GET /healthz", "", "Host: "+host).is(200, `{"status": "alive"}`)
	}
	c.do("PUT /queues/own", "", "Origin: "+c.server.URL).is(201, `{}`)
	for status, a := range map[int]answer{
		201: c.do("PUT /queues/q", "", "Origin: https://app.example"),
		204: c.do("OPTIONS /queues/q", "", "Origin: https://app.example", "Access-Control-Request-Method: PUT"),
	} {
		if a.status != status || a.header.Get("Access-Control-Allow-Origin") != "https://app.example" {
			t.Errorf("%s: got %d %v", a.line, a.status, a.header)
		}
	}
}

func TestOriginNeedsASchemeAndAHostOnly(t *testing.T) {
	for _, text := range []string{"", "app.example", "localhost:3000", "https://app.example/path", "https://*.example", "null"} {
		if origin, err := httpapi.ParseOrigin(text); err == nil {
			t.Errorf("%q reads as %q", text, origin)
		}
	}
}

// waitingPull starts a long poll on a new queue, and returns once it waits.
func (c client) waitingPull() net.Conn {
	c.Helper()
	c.do("PUT /queues/q", `{"filters": ["t"]}`).is(201, `{}`)
	conn := c.raw("POST /queues/q/pull HTTP/1.1\nHost: localhost\nContent-Length: 13\n\n" + `{"wait":"1h"}`)
	c.until("the pull waits", func() bool { return c.do("GET /queues/q", "").get("consumers") == "1" })
	return conn
}

func TestLongPollOutlastsTheStallTimeout(t *testing.T) {
	c := serve(t, httpapi.Options{StallTimeout: 200 * time.Millisecond})
	pull := c.waitingPull()
	c.answerOn(c.raw("POST /publish/t HTTP/1.1\nHost: localhost\nContent-Length: 9\n\nhalf")).refused(408, "request_timeout", "")
	c.do("POST /publish/t", "whole").is(200, `{}`)
	c.answerOn(pull).is(200, `{"messages": [{"value": "whole"}]}`)
}

func TestLongPollEndsWithItsClient(t *testing.T) {
	c := serve(t, httpapi.Options{})
	c.waitingPull().Close()
	c.server.Close() // waits for the handler
	c.publish("t", 1)
	q, err := c.broker.Queue(t.Context(), "q")
	if err != nil {
		t.Fatal(err)
	}
	if info, err := q.Info(t.Context()); err != nil || info.Counts.Pending != 1 {
		t.Errorf("got %+v, %v; want the message pending", info.Counts, err)
	}
}

func TestDrainingEndsWaitsAndReadiness(t *testing.T) {
	draining := make(chan struct{})
	c := serve(t, httpapi.Options{Draining: draining})
	pull, stream := c.waitingPull(), c.subscribe("filter=t")
	c.do("GET /readyz", "").is(200, `{"status": "ready"}`)

	close(draining)
	c.answerOn(pull).refused(503, "unavailable", "stopping")
	if got := stream.next(); got != "" {
		t.Errorf("the stream goes on with %q", got)
	}
	c.do("GET /readyz", "").refused(503, "unavailable", "stopping")
	c.do("POST /publish/t", "").is(200, `{"stored": true}`)
}

func TestOpenAPIAndTheManualHaveEveryRoute(t *testing.T) {
	c := serve(t, httpapi.Options{})
	document := c.do("GET /openapi.json", "").is(200, `{"openapi": "3.1.0",
		"paths": {"/ns/{namespace}/queues/{queue}": {"put": {"responses": {"201": {}}}}},
		"components": {"schemas": {
			"QueueConfig": {"required": null, "additionalProperties": false, "properties": {"lease": {"type": "string"}}},
			"Delivery": {"properties": {"receipt": {"type": "string"}, "value": {"type": ["string", "null"]}}}}}}`)
	manual, err := os.ReadFile("../../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	names := regexp.MustCompile(`\{[^{}]*\}`)
	for path := range document.parse(document.body).(map[string]any)["paths"].(map[string]any) {
		path = names.ReplaceAllString(strings.TrimPrefix(path, "/ns/{namespace}"), "{}")
		if !strings.Contains(names.ReplaceAllString(string(manual), "{}"), path) {
			t.Errorf("docs/http.md lacks %s", path)
		}
	}
}

func TestWhatNeedsNoLoginHoldsNoBodyAndWaitsForNone(t *testing.T) {
	c := serve(t, httpapi.Options{StallTimeout: 20 * time.Millisecond, CORSOrigins: []string{"*"}})
	for _, path := range []string{"/healthz", "/readyz"} {
		c.do("GET "+path, "{}").refused(400, "invalid", "takes no body")
	}
	for _, start := range []string{"GET / HTTP/1.1", "OPTIONS /queues HTTP/1.1\nOrigin: https://app.example\nAccess-Control-Request-Method: PUT"} {
		conn := c.raw(start + "\nHost: localhost\nContent-Length: 10\n\n")
		_ = conn.SetReadDeadline(time.Now().Add(5 * time.Second))
		if _, err := io.ReadAll(conn); err != nil {
			t.Errorf("%q with a body that never comes keeps its connection: %v", start, err)
		}
	}
}
