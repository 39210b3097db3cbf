package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
)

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
