package schema

import (
	"encoding/json"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A step is about the work of applying a plain subschema to a plain value.
const (
	baseSteps    = 250_000
	stepsPerByte = 32
	maxSteps     = 32_000_000
)

// StepsFor returns what a value of so many bytes may take.
func StepsFor(bytes int) int { return int(min(baseSteps+stepsPerByte*int64(bytes), maxSteps)) }

// price is what a subschema's own keywords cost, apart from the subschemas that they apply.
type price struct {
	branches      int64 // applied to the same value
	names         int64 // looked up in an object
	listed        int64 // the elements of enum and const
	pattern, keys int64 // the instructions of pattern, and of patternProperties
	unique, regex bool
}

func priceOf(n *node, k keywords) price {
	p := price{
		branches: int64(len(n.AllOf) + len(n.AnyOf) + len(n.OneOf)),
		names:    int64(len(n.Required) + len(n.DependentSchemas) + (len(k["dependencies"].text)+len(k["dependentRequired"].text))/4),
		pattern:  instructionsOf(n.Pattern),
		unique:   n.UniqueItems,
		regex:    n.Format != nil && n.Format.Name == "regex",
	}
	if n.Enum != nil {
		p.listed += elementsOf(n.Enum.Values)
	}
	if n.Const != nil {
		p.listed += elementsOf(*n.Const)
	}
	for pattern := range n.PatternProperties {
		p.keys += instructionsOf(pattern)
	}
	return p
}

// of returns the steps for one value.
func (p *price) of(value any) int64 {
	steps := p.branches / 8
	switch value := value.(type) {
	case string:
		if p.regex {
			steps += 16 * int64(len(value))
		}
		return steps + p.listed/32 + int64(len(value))*(1+p.pattern)/128
	case json.Number:
		return steps + (1+p.listed)*elementsOf(value) - 1
	case []any:
		if p.unique {
			steps += elementsOf(value)
		}
		return steps + p.listed + int64(len(value))/4
	case map[string]any:
		if p.keys > 0 {
			for name := range value {
				steps += int64(len(name)+8) * p.keys / 128
			}
		}
		return steps + p.listed + p.names/8 + int64(len(value))/4
	}
	return steps + p.listed/32
}

// elementsOf counts a value and all that is in it. A long string or number counts as several.
func elementsOf(value any) int64 {
	n := int64(1)
	switch value := value.(type) {
	case string:
		n += int64(len(value)) / 256
	case json.Number:
		n += int64(len(value)) / 32
	case []any:
		for _, item := range value {
			n += elementsOf(item)
		}
	case map[string]any:
		for name, member := range value {
			n += int64(len(name))/256 + elementsOf(member)
		}
	}
	return n
}

// instructionsOf returns the most that a pattern, which may be nil, does for a byte.
func instructionsOf(pattern jsonschema.Regexp) int64 {
	if pattern == nil {
		return 0
	}
	parsed, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		panic("schema: a compiled pattern does not parse: " + err.Error())
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		panic("schema: a pattern does not compile a second time: " + err.Error())
	}
	return int64(len(program.Inst))
}
