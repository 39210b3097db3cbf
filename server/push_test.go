package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestAFilesPushReachesItsEndpointAndNoLogHasItsSecrets(t *testing.T) {
	requests := make(chan string, 16)
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		requests <- fmt.Sprintln(r.URL.Path, r.Header.Get("X-Key"), r.Header.Get("Webhook-Signature") != "")
	}))
	defer endpoint.Close()
	s := newSite(t)
	for _, step := range []struct{ path, key string }{{"/a", "hush-1"}, {"/a", "hush-1"}, {"/a", "hush-2"}, {"/b", "hush-2"}} {
		s.file(fmt.Sprintf("queues:\n  - name: hooks\n    rate: 100/s\n    fair_by: key\n    push: {url: %q, secret: hush-hush, headers: {X-Key: %s}}\n", endpoint.URL+step.path, step.key))
		_, err := s.Publish(t.Context(), api.Message{Queue: "hooks"})
		succeed(t, err)
		if got, want := <-requests, fmt.Sprintln(step.path, step.key, true); got != want {
			t.Errorf("the endpoint got %q, and not %q", got, want)
		}
		succeed(t, s.server.Close())
		if log := s.log.String(); strings.Contains(log, "hush") || strings.Contains(log, "and not") {
			t.Errorf("the log is:\n%s", log)
		}
	}
}
