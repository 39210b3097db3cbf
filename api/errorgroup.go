package api

// ErrorGroup counts the failed messages of a queue whose errors are alike.
type ErrorGroup struct {
	// Name is the first line of their errors, with a * for each word that looks like an id. It is never
	// empty. As the ErrorGroup of a browse, a retry, a move or a purge, it selects just these messages.
	Name  string
	Count int64
}

// ErrorGroups sums up a queue's failed messages.
type ErrorGroups struct {
	// Groups has the largest first, and at most 1,000.
	Groups []ErrorGroup
	// Others counts the messages that are in none of those.
	Others int64
}
