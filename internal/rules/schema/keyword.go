package schema

import (
	"fmt"
	"maps"
	"math/big"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// node is a compiled schema or subschema.
type node = jsonschema.Schema

// The schemas true and false.
var (
	anything = &node{Bool: new(true)}
	nothing  = &node{Bool: new(false)}
)

// keyword is one constraint, in a form that is the same for every draft.
type keyword struct {
	text    string // all that it says apart from its subschemas
	schemas []*node
}

// keywords are all the constraints of a schema, by name. Annotations and
// definitions are not constraints.
type keywords map[string]keyword

var constantKeywords = map[*node]keywords{anything: keywordsOf(anything), nothing: keywordsOf(nothing)}

func keywordsOf(n *node) keywords {
	k := keywords{}
	k.addValues(n)
	k.addBounds(n)
	k.addSubschemas(n)
	k.addProperties(n)
	return k
}

func (k keywords) addValues(n *node) {
	if rejectsAll(n) {
		k["false"] = keyword{}
	}
	if n.Types != nil {
		k["type"] = keyword{text: n.Types.String()}
	}
	if n.Enum != nil {
		k["enum"] = keyword{text: WriteJSON(n.Enum.Values)}
	}
	if n.Const != nil {
		k["const"] = keyword{text: WriteJSON(*n.Const)}
	}
	if n.Format != nil {
		k["format"] = keyword{text: n.Format.Name}
	}
	if n.Pattern != nil {
		k["pattern"] = keyword{text: n.Pattern.String()}
	}
	if n.UniqueItems {
		k["uniqueItems"] = keyword{}
	}
	if len(n.Required) > 0 {
		k["required"] = keyword{text: WriteJSON(slices.Sorted(slices.Values(n.Required)))}
	}
	if len(n.DependentRequired) > 0 {
		k["dependentRequired"] = keyword{text: WriteJSON(n.DependentRequired)}
	}
}

func (k keywords) addBounds(n *node) {
	for name, count := range map[string]*int{
		"minLength": n.MinLength, "maxLength": n.MaxLength,
		"minItems": n.MinItems, "maxItems": n.MaxItems,
		"minContains": n.MinContains, "maxContains": n.MaxContains,
		"minProperties": n.MinProperties, "maxProperties": n.MaxProperties,
	} {
		if count != nil {
			k[name] = keyword{text: fmt.Sprint(*count)}
		}
	}
	for name, number := range map[string]*big.Rat{
		"minimum": n.Minimum, "exclusiveMinimum": n.ExclusiveMinimum,
		"maximum": n.Maximum, "exclusiveMaximum": n.ExclusiveMaximum,
		"multipleOf": n.MultipleOf,
	} {
		if number != nil {
			k[name] = keyword{text: decimal(number)}
		}
	}
}

func (k keywords) addSubschemas(n *node) {
	tuple, rest := itemsOf(n)
	for name, schemas := range map[string][]*node{
		"$ref": {n.Ref}, "allOf": n.AllOf, "anyOf": n.AnyOf, "oneOf": n.OneOf,
		"not": {n.Not}, "if": {n.If}, "then": {n.Then}, "else": {n.Else},
		"prefixItems": tuple, "items": {rest}, "contains": {n.Contains},
		"additionalProperties": {additionalOf(n)}, "propertyNames": {n.PropertyNames},
		"unevaluatedProperties": {n.UnevaluatedProperties}, "unevaluatedItems": {n.UnevaluatedItems},
		"$recursiveRef": {n.RecursiveRef},
	} {
		if len(schemas) > 0 && schemas[0] != nil && schemas[0] != anything {
			k[name] = keyword{schemas: schemas}
		}
	}
	if n.DynamicRef != nil {
		k["$dynamicRef"] = keyword{schemas: []*node{n.DynamicRef.Ref}}
	}
}

func (k keywords) addProperties(n *node) {
	k.addNamed("properties", n.Properties)
	k.addNamed("patternProperties", patternsOf(n))
	k.addNamed("dependentSchemas", n.DependentSchemas)

	// Older drafts mix lists of names with schemas.
	schemas, lists := map[string]*node{}, map[string][]string{}
	for name, dependency := range n.Dependencies {
		switch d := dependency.(type) {
		case *node:
			schemas[name] = d
		case []string:
			lists[name] = d
		}
	}
	k.addNamed("dependencies", schemas)
	if len(lists) > 0 {
		k["dependencies"] = keyword{k["dependencies"].text + WriteJSON(lists), k["dependencies"].schemas}
	}
}

func (k keywords) addNamed(name string, schemas map[string]*node) {
	if len(schemas) == 0 {
		return
	}
	names := slices.Sorted(maps.Keys(schemas))
	named := keyword{text: WriteJSON(names)}
	for _, name := range names {
		named.schemas = append(named.schemas, schemas[name])
	}
	k[name] = named
}

func patternsOf(n *node) map[string]*node {
	patterns := map[string]*node{}
	for pattern, schema := range n.PatternProperties {
		patterns[pattern.String()] = schema
	}
	return patterns
}

// itemsOf returns the schemas of an array's first items, and that of the rest.
func itemsOf(n *node) (tuple []*node, rest *node) {
	if tuple, ok := n.Items.([]*node); ok {
		return tuple, asNode(n.AdditionalItems)
	}
	if n.Items2020 != nil {
		return n.PrefixItems, n.Items2020
	}
	return n.PrefixItems, asNode(n.Items)
}

func additionalOf(n *node) *node { return asNode(n.AdditionalProperties) }

// asNode reads a field that the library keeps as nil, a bool or a schema.
func asNode(field any) *node {
	if n, ok := field.(*node); ok {
		return n
	}
	if field == false {
		return nothing
	}
	return anything
}

func rejectsAll(n *node) bool { return n.Bool != nil && !*n.Bool }

// decimal is exact, since every number here was written in decimal.
func decimal(number *big.Rat) string {
	digits, _ := number.FloatPrec()
	return number.FloatString(digits)
}
