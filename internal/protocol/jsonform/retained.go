package jsonform

import "github.com/fanlog/fanlog/api"

// RetainedOptions is the shape of [api.RetainedOptions].
type RetainedOptions struct {
	Filter string     `json:"filter,omitempty" doc:"A topic pattern (#). Write # as %23."`
	Syntax api.Syntax `json:"syntax,omitempty" enum:"auto,smf,mqtt,prefix,exact"`
	Limit  int        `json:"limit,omitempty" doc:"The most messages on a page (100)."`
	Cursor string     `json:"cursor,omitempty"`
}

// RetainedPage is the shape of [api.RetainedPage].
type RetainedPage struct {
	Messages   []Record `json:"messages"`
	NextCursor string   `json:"next_cursor" doc:"Empty on the last page."`
}

// DeleteRetainedOptions is the shape of [api.DeleteRetainedOptions].
type DeleteRetainedOptions struct {
	Filter string     `json:"filter,omitempty" required:"true" doc:"A topic pattern. Write # as %23."`
	Syntax api.Syntax `json:"syntax,omitempty" enum:"auto,smf,mqtt,prefix,exact"`
	DryRun bool       `json:"dry_run,omitempty"`
}
