package schema

import (
	"maps"
	"math/big"
	"slices"
)

// judged are the keywords that have a rule in this file.
var judged = []string{
	"type", "enum", "const",
	"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf",
	"minLength", "maxLength",
	"items", "minItems", "maxItems", "uniqueItems",
	"properties", "additionalProperties", "required", "minProperties", "maxProperties",
}

// fit checks that the values of the writer w fit the reader r.
func (c *comparison) fit(w, r *node) {
	switch {
	case rejectsAll(w) || c.acceptsAll(r):
		return
	case rejectsAll(r):
		c.stricter("forbids it")
		return
	case w.Const != nil:
		c.fitValues(w, r, []any{*w.Const})
		return
	case w.Enum != nil:
		c.fitValues(w, r, w.Enum.Values)
		return
	// These two depend on what every other keyword has looked at.
	case r.UnevaluatedProperties != nil:
		c.equal(pair{w, r, "unevaluatedProperties"})
		return
	case r.UnevaluatedItems != nil:
		c.equal(pair{w, r, "unevaluatedItems"})
		return
	case r.Const != nil || r.Enum != nil:
		c.stricter("allows only listed values")
	}
	c.fitTypes(w, r)
	writer, reader := c.keywordsOf(w), c.keywordsOf(r)
	for _, name := range namesIn(writer, reader) {
		switch {
		case name == "$ref" || name == "allOf" || name == "anyOf":
			c.pairUp(name, writer, reader, "") // a looser branch makes a looser whole
		case !slices.Contains(judged, name):
			c.pairUp(name, writer, reader, name)
		}
	}
}

func (c *comparison) fitValues(w, r *node, values []any) {
	for _, value := range values {
		if len(c.findings) < MaxFindings && !c.accepts(c.read, r, value) && c.accepts(c.written, w, value) {
			c.stricter("refuses the value %s", WriteJSON(value))
		}
	}
}

// accepts reports whether a value fits a part of s. Past a limit none does, and no steps are left.
func (c *comparison) accepts(s *Schema, part *node, value any) bool {
	if part == anything || part == nothing {
		return part == anything
	}
	v := s.validator()
	defer s.release(v)
	misfit, limit := v.check(v.nodes[part.Location], value, &c.steps)
	if limit != nil {
		c.steps = -1
	}
	return misfit == nil && limit == nil
}

func typesOf(n *node) []string {
	if n.Types == nil {
		return []string{"null", "boolean", "number", "string", "array", "object"}
	}
	return n.Types.ToStrings()
}

func (c *comparison) fitTypes(w, r *node) {
	accepted := typesOf(r)
	if slices.Contains(accepted, "number") {
		accepted = append(accepted, "integer")
	}
	var refused []string
	for _, name := range typesOf(w) {
		switch {
		case !slices.Contains(accepted, name):
			refused = append(refused, name)
		case name == "number" || name == "integer":
			c.fitNumbers(w, r)
		case name == "string":
			c.fitCounts("Length", w.MinLength, r.MinLength, w.MaxLength, r.MaxLength)
		case name == "array":
			c.fitArrays(w, r)
		case name == "object":
			c.fitObjects(w, r)
		}
	}
	if len(refused) > 0 {
		c.stricter("refuses type %s", WriteJSON(refused))
	}
}

func (c *comparison) fitNumbers(w, r *node) {
	c.fitBound("minimum", "exclusiveMinimum", +1, bound{w.Minimum, w.ExclusiveMinimum}, bound{r.Minimum, r.ExclusiveMinimum})
	c.fitBound("maximum", "exclusiveMaximum", -1, bound{w.Maximum, w.ExclusiveMaximum}, bound{r.Maximum, r.ExclusiveMaximum})
	if r.MultipleOf != nil && (w.MultipleOf == nil || !new(big.Rat).Quo(w.MultipleOf, r.MultipleOf).IsInt()) {
		c.stricter("has multipleOf %s", decimal(r.MultipleOf))
	}
}

// bound is one end of a range. Either field may be nil.
type bound struct{ inclusive, exclusive *big.Rat }

// fitBound checks one end of a range, from which inward is the way in.
func (c *comparison) fitBound(name, exclusiveName string, inward int, w, r bound) {
	reaches := func(w, r *big.Rat) bool { return w != nil && w.Cmp(r) != -inward }
	passes := func(w, r *big.Rat) bool { return w != nil && w.Cmp(r) == inward }
	if r.inclusive != nil && !reaches(w.inclusive, r.inclusive) && !reaches(w.exclusive, r.inclusive) {
		c.stricter("has %s %s", name, decimal(r.inclusive))
	}
	if r.exclusive != nil && !passes(w.inclusive, r.exclusive) && !reaches(w.exclusive, r.exclusive) {
		c.stricter("has %s %s", exclusiveName, decimal(r.exclusive))
	}
}

func (c *comparison) fitCounts(noun string, writerMin, readerMin, writerMax, readerMax *int) {
	if readerMin != nil && *readerMin > 0 && (writerMin == nil || *writerMin < *readerMin) {
		c.stricter("has min%s %d", noun, *readerMin)
	}
	if readerMax != nil && (writerMax == nil || *writerMax > *readerMax) {
		c.stricter("has max%s %d", noun, *readerMax)
	}
}

func (c *comparison) fitArrays(w, r *node) {
	c.fitCounts("Items", w.MinItems, r.MinItems, w.MaxItems, r.MaxItems)
	if r.UniqueItems && !w.UniqueItems {
		c.stricter("has uniqueItems")
	}
	_, written := itemsOf(w)
	_, read := itemsOf(r)
	c.fitPart("*", written, read)
}

func (c *comparison) fitObjects(w, r *node) {
	c.fitCounts("Properties", w.MinProperties, r.MinProperties, w.MaxProperties, r.MaxProperties)
	for _, name := range r.Required {
		if !slices.Contains(w.Required, name) {
			c.stricter("requires property %q", name)
		}
	}
	for _, name := range namesIn(w.Properties, r.Properties) {
		written := schemaFor(w, name)
		if w.Properties[name] == nil && c.acceptsAll(written) && !rejectsAll(c.resolve(r.Properties[name])) {
			continue // the writer is taken not to use the name
		}
		c.fitPart(name, written, schemaFor(r, name))
	}
	if rejectsAll(additionalOf(r)) && !rejectsAll(additionalOf(w)) {
		c.stricter("forbids additional properties")
	} else {
		c.fitPart("*", additionalOf(w), additionalOf(r))
	}
}

// schemaFor returns a schema that applies to a property. Any others that do are
// patternProperties, which are the same in both versions or reported anyway.
func schemaFor(n *node, name string) *node {
	if declared := n.Properties[name]; declared != nil {
		return declared
	}
	matching := map[string]*node{}
	for pattern, schema := range n.PatternProperties {
		if pattern.MatchString(name) {
			matching[pattern.String()] = schema
		}
	}
	if len(matching) == 0 {
		return additionalOf(n)
	}
	return matching[slices.Min(slices.Collect(maps.Keys(matching)))]
}
