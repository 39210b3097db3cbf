package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// maxApplications bounds the subschemas that one value can be held against. A
// few references that each name the next one twice would make it billions.
const maxApplications = 100_000

// inPlace are the keywords that apply their subschemas to the same value,
// rather than to a part of it.
var inPlace = []string{"$ref", "$dynamicRef", "$recursiveRef", "allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies"}

// checkReferences refuses references that go round in a circle, or multiply,
// without going into the value.
func checkReferences(root *node) error {
	w := referenceWalk{applications: map[*node]int{}, pending: []*node{root}}
	for i := 0; i < len(w.pending); i++ {
		if _, err := w.count(w.pending[i]); err != nil {
			return err
		}
	}
	return nil
}

type referenceWalk struct {
	applications map[*node]int // 0 while it is being counted
	pending      []*node
}

func (w *referenceWalk) count(n *node) (int, error) {
	place := printable(strings.TrimPrefix(n.Location, schemaURL))
	if total, met := w.applications[n]; total > 0 {
		return total, nil
	} else if met {
		return 0, api.ErrInvalid.Withf("the schema at %s refers to itself without end: put the $ref under properties or items", place)
	}
	w.applications[n] = 0
	total, k := 1, keywordsOf(n)
	for _, name := range slices.Sorted(maps.Keys(k)) {
		if !slices.Contains(inPlace, name) {
			w.pending = append(w.pending, k[name].schemas...)
			continue
		}
		for _, sub := range k[name].schemas {
			count, err := w.count(sub)
			if err != nil {
				return 0, err
			}
			total += count
			if total > maxApplications {
				return 0, api.ErrTooLarge.Withf("the schema at %s expands past the limit of %d subschemas for one value: repeat fewer references", place, maxApplications)
			}
		}
	}
	w.applications[n] = total
	return total, nil
}
