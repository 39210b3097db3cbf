package jsonform

import "time"

// HistoryQuery is the shape of [api.HistoryQuery].
type HistoryQuery struct {
	Queue string   `json:"queue,omitempty"`
	Group string   `json:"group,omitempty"`
	Sum   bool     `json:"sum,omitempty" doc:"Adds up the histories of the namespace's queues and groups that the caller may use."`
	Span  Duration `json:"span,omitempty" doc:"How far to look back (15m), up to a day."`
}

// History is the shape of [api.History].
type History struct {
	Step   Duration       `json:"step"`
	Points []HistoryPoint `json:"points" doc:"The oldest first."`
}

// HistoryPoint is the shape of [api.HistoryPoint].
type HistoryPoint struct {
	Time      time.Time `json:"time" doc:"When its step begins."`
	Published float64   `json:"published" doc:"Messages a second."`
	Received  float64   `json:"received" doc:"Messages a second, once for each queue."`
	Completed float64   `json:"completed" doc:"Messages a second."`
	Backlog   int64     `json:"backlog" doc:"The most unfinished messages that were seen."`
	Lag       int64     `json:"lag" doc:"The most that groups were behind."`
}
