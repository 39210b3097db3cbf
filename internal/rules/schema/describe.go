package schema

import (
	"cmp"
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
	maxTextBytes = 300
)

// describe puts an error of the library on one short line. Of a failed
// validation it gives the deepest causes, which are the most specific.
func describe(err error) string {
	failed, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return printable(strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	causes := rootCauses(failed, nil)
	slices.SortStableFunc(causes, func(a, b *jsonschema.ValidationError) int {
		return cmp.Or(len(b.InstanceLocation)-len(a.InstanceLocation), slices.Compare(a.InstanceLocation, b.InstanceLocation))
	})
	var parts []string
	for _, cause := range causes[:min(len(causes), maxFailures)] {
		parts = append(parts, describeCause(cause))
	}
	if more := len(causes) - maxFailures; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(slices.Compact(parts), "; ")
}

func rootCauses(e *jsonschema.ValidationError, into []*jsonschema.ValidationError) []*jsonschema.ValidationError {
	switch e.ErrorKind.(type) {
	case *kind.Contains, *kind.MinContains, *kind.PropertyNames:
		// Their causes would blame values that are not at fault.
		return append(into, e)
	}
	if len(e.Causes) == 0 {
		return append(into, e)
	}
	for _, cause := range e.Causes {
		into = rootCauses(cause, into)
	}
	return into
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
