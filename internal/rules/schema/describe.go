package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

const (
	maxFailures  = 3
	maxCounted   = 1_000_000
	maxTextBytes = 300
)

// describe puts an error of the library on one short line. Of a failed
// validation it gives the deepest causes, which are the most specific.
func describe(err error) string {
	failed, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return printable(strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	var all summary
	all.add(failed)
	var parts []string
	for _, cause := range all.deepest {
		parts = append(parts, describeCause(cause))
	}
	if len(parts) == 0 {
		return "no branch accepts it"
	}
	if more := all.count - len(parts); more >= maxCounted-maxFailures {
		parts = append(parts, "and many more")
	} else if more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(slices.Compact(parts), "; ")
}

// summary stands for any number of failures, as the kind of one error.
type summary struct {
	kind.Group
	deepest []*jsonschema.ValidationError // up to maxFailures
	count   int
}

// untold is a failure that is only counted.
var untold = &jsonschema.ValidationError{ErrorKind: &summary{count: 1}}

// sumUp returns an error of bounded size that is described as err is, which may be nil.
func sumUp(err error) *jsonschema.ValidationError {
	failed, _ := errors.AsType[*jsonschema.ValidationError](err)
	if failed == nil || len(failed.Causes) == 0 {
		return failed
	}
	s := new(summary)
	s.add(failed)
	return &jsonschema.ValidationError{ErrorKind: s}
}

// add takes in the root causes of e.
func (s *summary) add(e *jsonschema.ValidationError) {
	switch k := e.ErrorKind.(type) {
	case *summary:
		s.count = min(s.count+k.count, maxCounted)
		for _, cause := range k.deepest {
			s.keep(cause)
		}
		return
	case *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		// Their causes would blame values that are not at fault.
		e = &jsonschema.ValidationError{InstanceLocation: slices.Clone(e.InstanceLocation), ErrorKind: k}
	}
	for _, cause := range e.Causes {
		s.add(cause)
	}
	if len(e.Causes) > 0 {
		return
	}
	s.count = min(s.count+1, maxCounted)
	if e.ErrorKind != nil { // the library gives none where it only needs a verdict
		s.keep(e)
	}
}

func (s *summary) keep(cause *jsonschema.ValidationError) {
	if slices.Contains(s.deepest, cause) {
		return
	}
	i := len(s.deepest)
	for i > 0 && precedes(cause.InstanceLocation, s.deepest[i-1].InstanceLocation) {
		i--
	}
	if i < maxFailures {
		s.deepest = slices.Insert(s.deepest[:min(len(s.deepest), maxFailures-1)], i, cause)
	}
}

// precedes puts the deeper of two places first.
func precedes(a, b []string) bool {
	if len(a) != len(b) {
		return len(a) > len(b)
	}
	return slices.Compare(a, b) < 0
}

func describeCause(e *jsonschema.ValidationError) string {
	if extra, ok := e.ErrorKind.(*kind.AdditionalProperties); ok {
		slices.Sort(extra.Properties) // they come in a map's order
	}
	bare := jsonschema.ValidationError{ErrorKind: e.ErrorKind}
	return at(e.InstanceLocation) + ": " + printable(strings.TrimPrefix(bare.Error(), "at '': "))
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// at names a place in a value by its JSON Pointer.
func at(path []string) string {
	if len(path) == 0 {
		return "at the top level"
	}
	var pointer strings.Builder
	for _, name := range path {
		pointer.WriteString("/" + pointerEscapes.Replace(name))
	}
	return "at " + printable(pointer.String())
}

// printable cuts a user's text short and escapes its control characters.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case out.Len() >= maxTextBytes:
			return out.String() + "..."
		case strconv.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
