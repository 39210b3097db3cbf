package jsonform

import "github.com/fanlog/fanlog/api"

// ReadOptions is the shape of [api.ReadOptions].
type ReadOptions struct {
	Partition    int         `json:"partition"`
	Offset       Offset      `json:"offset"`
	Since        Moment      `json:"since,omitzero"`
	Limit        int         `json:"limit,omitempty"`
	Wait         Duration    `json:"wait,omitempty"`
	Filters      []string    `json:"filters,omitempty"`
	Syntax       api.Syntax  `json:"syntax,omitempty"`
	MatchHeaders HeaderMatch `json:"match_headers,omitempty"`
}

// ReadPage is the shape of [api.ReadPage].
type ReadPage struct {
	Messages   []Record `json:"messages"`
	NextOffset int64    `json:"next_offset"`
}
