package jsonform

import "unicode/utf8"

// Preview is the part of an HTTP query that asks for only the start of each value, as a list on a screen needs.
type Preview struct {
	ValueBytes int `json:"value_bytes,omitempty" doc:"Cuts each value to so many bytes. One that was longer has its value_size."`
}

// Cut shortens a record's value, unless no preview was asked for. Text is cut between characters, so that it stays text.
func (p Preview) Cut(r *Record) {
	value, end := r.ValueBytes(), p.ValueBytes
	if end <= 0 || len(value) <= end {
		return
	}
	r.ValueSize = len(value)
	if r.ValueBase64 != nil {
		r.ValueBase64 = value[:end]
		return
	}
	for end > 0 && !utf8.RuneStart(value[end]) {
		end--
	}
	r.Value = FromValue(value[:end])
}

// CutAll is Cut for a list.
func (p Preview) CutAll(records []Record) {
	for i := range records {
		p.Cut(&records[i])
	}
}

// BrowseQuery is [BrowseOptions] as an HTTP query has them.
type BrowseQuery struct {
	BrowseOptions
	Preview
}

// RetainedQuery is [RetainedOptions] as an HTTP query has them.
type RetainedQuery struct {
	RetainedOptions
	Preview
}
