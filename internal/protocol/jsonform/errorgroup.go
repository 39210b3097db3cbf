package jsonform

// ErrorGroups is the shape of [api.ErrorGroups].
type ErrorGroups struct {
	Groups []ErrorGroup `json:"groups" doc:"The largest first, and at most 1,000."`
	Others int64        `json:"others" doc:"The failed messages that are in none of those."`
}

// ErrorGroup is the shape of [api.ErrorGroup].
type ErrorGroup struct {
	Name  string `json:"name" doc:"The first line of the errors, with a * for each word that looks like an id."`
	Count int64  `json:"count"`
}
