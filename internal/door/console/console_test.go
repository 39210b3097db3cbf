package console_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/internal/door/console"
)

func TestOnlyItsOwnFilesAreServed(t *testing.T) {
	for line, mediaType := range map[string]string{
		"GET /":                              "text/html",
		"HEAD /console/js/main.js":           "text/javascript",
		"GET /console/css/theme.css":         "text/css",
		"GET /console/icon.svg":              "image/svg+xml",
		"GET /console/js/preact/LICENSE.txt": "text/plain",
		"GET /console/js/types.d.ts":         "",
		"POST /":                             "",
		"GET /queues":                        "",
		"GET /console/js":                    "",
		"GET /console/../console.go":         "",
		"GET /console/js/../icon.svg":        "",
	} {
		method, path, _ := strings.Cut(line, " ")
		answer := httptest.NewRecorder()
		served := console.Serve(answer, httptest.NewRequest(method, path, nil))
		if served != (mediaType != "") || !strings.HasPrefix(answer.Header().Get("Content-Type"), mediaType) {
			t.Errorf("%s: served is %v, with %v", line, served, answer.Header())
		}
		if policy := answer.Header().Get("Content-Security-Policy"); served && (!strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe")) {
			t.Errorf("%s has the policy %q", line, policy)
		}
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	first, second := httptest.NewRecorder(), httptest.NewRecorder()
	request := httptest.NewRequest(http.MethodGet, "/console/js/main.js", nil)
	console.Serve(first, request)
	request.Header.Set("If-None-Match", first.Header().Get("ETag"))
	console.Serve(second, request)
	if second.Code != http.StatusNotModified {
		t.Errorf("got status %d", second.Code)
	}
}
