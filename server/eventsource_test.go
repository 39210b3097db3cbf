package server

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

const page = "https://app.example.com"

func subscribeAsBrowser(t *testing.T, address, query string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address+"/subscribe"+query, nil)
	succeed(t, err)
	request.Header = http.Header{"Accept": {"text/event-stream"}, "Origin": {page}}
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

func TestAnEventSourceIsToldToComeBackWhileThereIsNoLeader(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	for _, config := range c.configs {
		config.CORSOrigins = []string{page}
	}
	expectRetry := func(id string) {
		t.Helper()
		response, err := subscribeAsBrowser(t, c.running[id].HTTPAddr(), "?filter=t")
		succeed(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		succeed(t, err)
		if h := response.Header; response.StatusCode != http.StatusOK || h.Get("Content-Type") != "text/event-stream" ||
			h.Get("Access-Control-Allow-Origin") != page || !strings.HasPrefix(string(body), "retry: 1000\nevent: unavailable\ndata: {") {
			t.Fatalf("got %s, %v, %q", response.Status, h, body)
		}
		if status, _ := c.get(id, "/subscribe?filter=t"); status != http.StatusServiceUnavailable {
			t.Fatalf("another client got %d", status)
		}
	}
	c.start("a")
	expectRetry("a")

	c.start("b", "c")
	leader := c.settle()
	response, err := subscribeAsBrowser(t, c.running[leader].HTTPAddr(), "")
	succeed(t, err)
	response.Body.Close()
	if response.StatusCode != http.StatusBadRequest {
		t.Errorf("a mistake, which would not pass, got %s", response.Status)
	}
	c.stop(c.follower())
	c.stop(c.follower())
	expectRetry(leader)
}

func TestAFullServerHangsUpOnAnEventSource(t *testing.T) {
	s := startLimited(t, api.Limits{Connections: 1})
	dial(t, s.RESPAddr()).exchange("PING\n", "+PONG")
	// A request that is slow in coming gets the usual refusal.
	eventually(t, "it is given no status", func() bool {
		response, err := subscribeAsBrowser(t, s.HTTPAddr(), "?filter=t")
		if err == nil {
			response.Body.Close()
		}
		return err != nil
	})
}
