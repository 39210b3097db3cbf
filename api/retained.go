package api

// RetainedOptions selects retained messages to list. They come sorted by the levels of their topics.
type RetainedOptions struct {
	// Filter is a topic pattern; by default "#".
	Filter string
	Syntax Syntax
	// Limit is the most messages on a page, up to [MaxPull]; 0 means 100.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

// RetainedPage is one page of retained messages.
type RetainedPage struct {
	Messages []Record
	// NextCursor is empty on the last page. Any other page may be short.
	NextCursor string
}

// DeleteRetainedOptions selects retained messages to delete.
type DeleteRetainedOptions struct {
	// Filter is a topic pattern, and must be given.
	Filter string
	Syntax Syntax
	// DryRun only counts.
	DryRun bool
}
