package jsonform

import "github.com/fanlog/fanlog/api"

// SubscribeConfig is the shape of [api.SubscribeConfig].
type SubscribeConfig struct {
	Filters      []string    `json:"filters,omitempty"`
	Syntax       api.Syntax  `json:"syntax,omitempty"`
	MatchHeaders HeaderMatch `json:"match_headers,omitempty"`
	ExcludeFrom  string      `json:"exclude_from,omitempty"`
	BufferBytes  Size        `json:"buffer_bytes,omitempty"`
}

// Dropped tells a subscriber that it was too slow for some messages.
type Dropped struct {
	Dropped int64 `json:"dropped" doc:"The messages dropped since the last such event."`
	Total   int64 `json:"total" doc:"The messages dropped since the subscription began."`
}
