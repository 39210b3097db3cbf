package api

import "time"

// Push has the broker POST each message of a queue to a URL.
//
// Secret and Headers are never reported. A change of settings that leaves them out keeps
// them, unless it changes the URL.
type Push struct {
	URL string
	// Secret signs each request, as Standard Webhooks does.
	Secret string
	// Headers go with each request. An empty map that is not nil removes those that there were.
	Headers map[string]string
	// Concurrency is how many requests may be under way at once (8).
	Concurrency int
	// Timeout bounds each request, with its answer (30s).
	Timeout time.Duration
}

// PushStatus tells how a queue's endpoint has answered this broker.
type PushStatus struct {
	State EndpointState
	// Since is when it came to be in that state.
	Since time.Time
	// Delivered and Failed count requests, since the broker began to push with these settings.
	Delivered, Failed int64
	// Answers are the last few, the newest first.
	Answers []PushAnswer
}

// EndpointState says whether a push's endpoint can be reached.
type EndpointState string

// The states of an endpoint.
const (
	EndpointUntried EndpointState = "untried"
	EndpointUp      EndpointState = "up"
	EndpointDown    EndpointState = "down" // it gets one probe at a time, and no attempt is spent
)

// PushAnswer is the outcome of one request.
type PushAnswer struct {
	At      time.Time
	Message ID
	// Status is that of HTTP, or 0 if there was no answer.
	Status int
	// Error is empty if the message was delivered.
	Error string
}
