package schema

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestCompatibilityRules(t *testing.T) {
	tree := func(leaf string) string {
		return `{"$ref":"#/$defs/t","$defs":{"t":{"properties":{"v":` + leaf + `,"kids":{"items":{"$ref":"#/$defs/t"}}}}}}`
	}
	under := func(keyword, leaf string) string {
		return `{"` + keyword + `":[{"$ref":"#/$defs/a"},{"type":"null"}],"$defs":{"a":` + leaf + `}}`
	}
	const integer, number = `{"type":"integer"}`, `{"type":"number"}`
	// Each row is also tried the other way round, with the answers swapped.
	for _, c := range []struct {
		old, next         string
		backward, forward bool
	}{
		{`{"title":"a","pattern":"x"}`, `{"title":"b","pattern":"x","default":1}`, true, true},
		{integer, number, true, false},
		{integer, `{"type":"string"}`, false, false},
		{integer, `true`, true, false},
		{`false`, integer, true, false},
		{`{"enum":["a"]}`, `{"enum":["b","a"]}`, true, false},
		{`{"const":1}`, `{"enum":[1.0]}`, true, true},
		{`{"enum":["a",1],"type":"string"}`, `{"type":"string","pattern":"a"}`, true, false},
		{`{"minimum":1}`, `{"minimum":0.5}`, true, false},
		{`{"exclusiveMaximum":5}`, `{"maximum":5}`, true, false},
		{`{"$schema":"http://json-schema.org/draft-04/schema#","minimum":1,"exclusiveMinimum":true}`, `{"exclusiveMinimum":1}`, true, true},
		{`{"multipleOf":0.3}`, `{"multipleOf":0.1}`, true, false},
		{`{"maxLength":5}`, `{"maxLength":6,"minLength":0}`, true, false},
		{integer, `{"type":"integer","maxLength":1}`, true, true},
		{`{"minItems":2,"uniqueItems":true}`, `{"minItems":1}`, true, false},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","items":` + integer + `}`, `{"items":` + number + `}`, true, false},
		{`{"type":"object"}`, `{"type":"object","properties":{"a":` + integer + `}}`, true, true},
		{`{"type":"object"}`, `{"type":"object","properties":{"a":false}}`, false, true},
		{`{"type":"object"}`, `{"type":"object","required":["a"]}`, false, true},
		{`{"additionalProperties":false}`, `{"additionalProperties":false,"properties":{"a":{}}}`, true, false},
		{`{"additionalProperties":false}`, `{"additionalProperties":true}`, true, false},
		{`{"additionalProperties":` + number + `}`, `{"additionalProperties":` + number + `,"properties":{"a":` + integer + `}}`, false, true},
		{`{"patternProperties":{"a":` + number + `}}`, `{"patternProperties":{"a":` + number + `},"properties":{"a":` + integer + `}}`, false, true},
		{tree(integer), tree(number), true, false},
		{integer, `{"$ref":"#/$defs/a","$defs":{"a":` + integer + `}}`, true, true},
		{under("anyOf", integer), under("anyOf", number), true, false},
		{under("oneOf", integer), under("oneOf", number), false, false},
		{under("oneOf", integer), under("oneOf", `{"type":"integer","title":"n"}`), true, true},
		{`{"pattern":"a"}`, `{"pattern":"a|b"}`, false, false},
		{`{"dependentRequired":{"a":["b"]}}`, `{"dependentRequired":{"a":["c"]}}`, false, false},
		{`{"unevaluatedProperties":false,"properties":{"a":{}}}`, `{"unevaluatedProperties":false}`, false, false},
		{`{"$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}`, `{"$dynamicAnchor":"n","items":{"$dynamicRef":"#n"},"title":"x"}`, false, false},
	} {
		old, next := compile(t, c.old), compile(t, c.next)
		check := func(mode api.Compatibility, old, next *Schema, want bool) {
			if got := Incompatibilities(mode, old, next); (len(got) == 0) != want {
				t.Errorf("%s from %s to %s: got %q, want compatible: %v", mode, old.Normalized(), next.Normalized(), got, want)
			}
		}
		check(api.CompatibilityBackward, old, next, c.backward)
		check(api.CompatibilityForward, old, next, c.forward)
		check("", next, old, c.forward)
		check(api.CompatibilityForward, next, old, c.backward)
		check(api.CompatibilityFull, old, next, c.backward && c.forward)
		check(api.CompatibilityNone, old, next, true)
		check(api.CompatibilityFull, old, old, true)
		check("sideways", old, old, false)
	}
}

func TestFindingsNameThePlaceAndTheKeyword(t *testing.T) {
	old := compile(t, `{"properties":{"a":{"items":{"maximum":9}},"b":{"type":"integer"},"c":{"pattern":"x"}}}`)
	next := compile(t, `{"required":["id"],"properties":{"a":{"items":{"maximum":2.5}},"b":{"type":"number"},"c":{"pattern":"y"}}}`)
	want := []string{
		`at the top level: the new schema requires property "id", and the old one does not`,
		`at /c: pattern changed, and such a change is not judged`,
		`at /a/*: the new schema has maximum 2.5, and the old one does not`,
		`at /b: the old schema refuses type ["number"], and the new one does not`,
	}
	if got := Incompatibilities(api.CompatibilityFull, old, next); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestCyclesOfDifferentLengthsAreGivenUpOn(t *testing.T) {
	ring := func(n int) *Schema {
		var defs []string
		for i := range n {
			defs = append(defs, fmt.Sprintf(`"%d":{"type":"array","items":{"$ref":"#/$defs/%d"}}`, i, (i+1)%n))
		}
		return compile(t, `{"$ref":"#/$defs/0","$defs":{`+strings.Join(defs, ",")+`}}`)
	}
	if got := Incompatibilities("", ring(3), ring(4)); len(got) != 0 {
		t.Error(got)
	}
	if got := Incompatibilities("", ring(320), ring(321)); len(got) != 1 || !strings.Contains(got[0], "too intricate") {
		t.Error(got)
	}
}

// randomSchema always declares the same one property, to stay clear of the case
// that passes without proof.
func randomSchema(r *rand.Rand, depth int) string {
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	k := map[string]string{}
	for range 1 + r.IntN(2) {
		switch r.IntN(4 + 2*min(depth, 1)) {
		case 0:
			k["type"] = pick(`"integer"`, `"number"`, `"string"`, `"array"`, `"object"`, `["string","number"]`)
		case 1:
			k[pick("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")] = pick("1", "2")
		case 2:
			k[pick("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")] = pick("0", "1", "2")
		case 3:
			name, value, _ := strings.Cut(pick(`enum [1,"a"]`, `enum [1,2]`, `const 1`, `required ["a"]`, `uniqueItems true`, `pattern "b"`), " ")
			k[name] = value
		case 4:
			k[pick("items", "not", "additionalProperties", "unevaluatedProperties", "contains")] = randomSchema(r, depth-1)
		case 5:
			k[pick("allOf", "anyOf", "oneOf", "prefixItems")] = "[" + randomSchema(r, depth-1) + "," + randomSchema(r, depth-1) + "]"
		}
	}
	text := `{"properties":{"a":` + pick(`{}`, `{}`, `{"type":"integer"}`) + `}`
	for _, name := range slices.Sorted(maps.Keys(k)) {
		text += fmt.Sprintf(",%q:%s", name, k[name])
	}
	return text + "}"
}

func TestWhatPassesAsCompatibleIsSo(t *testing.T) {
	values := strings.Fields(`null true 0 1 1.5 2 3 "" "a" "ab" "abc" [] [1] [1,1] ["a",2,3] [[1]] {} {"a":1} {"a":"x"} {"b":1} {"b":"x"} {"a":1,"b":2,"c":3}`)
	r := rand.New(rand.NewPCG(1, 2))
	schemas := make([]*Schema, 250)
	accepts := make([][]bool, len(schemas))
	for i := range schemas {
		schemas[i] = compile(t, randomSchema(r, 1))
		for _, value := range values {
			accepts[i] = append(accepts[i], schemas[i].Validate([]byte(value)) == nil)
		}
	}
	passed := 0
	for i, old := range schemas {
		for j, next := range schemas {
			if i == j || len(Incompatibilities(api.CompatibilityBackward, old, next)) > 0 {
				continue
			}
			passed++
			for v, value := range values {
				if accepts[i][v] && !accepts[j][v] {
					t.Fatalf("%s fits %s but not %s", value, old.Normalized(), next.Normalized())
				}
			}
		}
	}
	if passed < 500 {
		t.Errorf("only %d pairs passed, too few to tell", passed)
	}
}
