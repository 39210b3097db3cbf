package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/test/capped"
)

// tree is a schema of three kinds of node, each of which refers to the whole.
func tree(head, reference string) string {
	var kinds []string
	for _, name := range []string{"a", "b", "c"} {
		kinds = append(kinds, fmt.Sprintf(`{"type":"object","required":["k"],"properties":{"k":{"const":%q},"c":%s}}`, name, reference))
	}
	return `{` + head + `"oneOf":[` + strings.Join(kinds, ",") + `]}`
}

func nested(depth int, leaf string) []byte {
	return []byte(strings.Repeat(`{"k":"c","c":`, depth) + leaf + strings.Repeat("}", depth))
}

func TestARecursiveSchemaTakesStepsByTheValuesSize(t *testing.T) {
	capped.To(t, 128<<20)
	for _, text := range []string{
		tree("", `{"$ref":"#"}`),
		tree(`"unevaluatedProperties":false,`, `{"$ref":"#"}`),
		tree(`"$dynamicAnchor":"n",`, `{"$dynamicRef":"#n"}`),
		tree(`"$schema":"http://json-schema.org/draft-04/schema#",`, `{"$ref":"#"}`),
	} {
		s := compile(t, strings.NewReplacer(`"const":"a"`, `"enum":["a"]`, `"const":"b"`, `"enum":["b"]`, `"const":"c"`, `"enum":["c"]`).Replace(text))
		for _, depth := range []int{30, 120} {
			wantError(t, s.Validate(nested(depth, `{"k":"b"}`)), nil, "")
			wantError(t, s.Validate(nested(depth, `{"k":"x"}`)), api.ErrSchemaViolation, "does not fit the schema: at /c/c/c")
			value, _ := decode(nested(depth, `{"k":"x"}`))
			v, steps := newValidator(s), 200*depth
			if misfit, limit := v.check(v.root, value, &steps); misfit == nil || limit != nil {
				t.Errorf("%s at depth %d: got %v and %v", text, depth, misfit, limit)
			}
		}
	}
}

func TestCostlyValidationIsRefusedByItsLimit(t *testing.T) {
	chain := `{"$ref":"#/$defs/0","$defs":{"100":{"properties":{"c":{"$ref":"#"}}}`
	for i := range 100 {
		chain += fmt.Sprintf(`,"%d":{"$ref":"#/$defs/%d"}`, i, i+1)
	}
	// Only the dynamic scope leads to the tree.
	hidden := `{"$ref":"inner","$defs":{"a/b c":` + tree(`"$dynamicAnchor":"n",`, `{"$dynamicRef":"#n"}`) +
		`,"inner":{"$id":"inner","$dynamicRef":"#n","$defs":{"n":{"$dynamicAnchor":"n"}}}}}`
	for _, c := range []struct{ schema, value, text string }{
		{hidden, string(nested(30, `{"k":"x"}`)), "steps"},
		{`{"not":` + tree(`"$id":"t","$schema":"https://json-schema.org/draft/2019-09/schema","$recursiveAnchor":true,`, `{"allOf":[{"$ref":"#"},{"$ref":"#"}]}`) + `}`, string(nested(30, `{"k":"a"}`)), "steps"},
		{`{"items":{"anyOf":[` + strings.Repeat("false,", 999) + `true]}}`, "[" + strings.Repeat("1,", 999) + "1]", "steps"},
		{`{"pattern":"` + strings.Repeat("a{0,1000}", 9) + `b"}`, `"` + strings.Repeat("a", 100_000) + `"`, "steps"},
		{chain + "}}", string(nested(100, "1")), "4096 subschemas"},
	} {
		wantError(t, compile(t, c.schema).Validate([]byte(c.value)), api.ErrSchemaViolation, c.text)
	}
}

func TestALargeValuePassesAndItsFailuresAreCounted(t *testing.T) {
	s := compile(t, `{"items":{"$ref":"#/$defs/order"},"$defs":{"order":`+order+`}}`)
	list := func(item string) []byte { return []byte("[" + strings.Repeat(item+",", 49_999) + item + "]") }
	wantError(t, s.Validate(list(`{"id":1,"tags":{"a":"b"},"items":[{"price":1}]}`)), nil, "")
	wantError(t, s.Validate(list(`{"id":"1"}`)), api.ErrSchemaViolation, "want integer; and 49997 more")
}

func TestAComparisonBoundsTheValuesThatItValidates(t *testing.T) {
	old := compile(t, `{"const":`+string(nested(30, `{"k":"x"}`))+`}`)
	for text, want := range map[string]string{
		tree("", `{"$ref":"#"}`): "refuses the value",
		tree(`"$schema":"https://json-schema.org/draft/2019-09/schema","$recursiveAnchor":true,`, `{"$recursiveRef":"#"}`): "too intricate",
	} {
		if got := Incompatibilities(api.CompatibilityBackward, old, compile(t, text)); len(got) != 1 || !strings.Contains(got[0], want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMetersChangeNoVerdict(t *testing.T) {
	const draft2019, draft7 = `"$schema":"https://json-schema.org/draft/2019-09/schema",`, `"$schema":"http://json-schema.org/draft-07/schema#",`
	values := []string{
		`null`, `1`, `"a"`, `[]`, `[1]`, `[1,"a"]`, `["a",1,1]`, `[[1],["a"]]`, `{}`, `{"a":1}`, `{"a":"x"}`, `{"b":1}`, `{"a":1,"b":1}`,
		`{"a":1,"long":1}`, `{"c":{"a":1}}`, `{"c":{"z":1}}`, `{"type":"array"}`, `{"items":{"type":1}}`,
	}
	for _, text := range []string{
		`true`, `false`,
		`{"anyOf":[{"properties":{"a":{"type":"integer"}}},{"properties":{"b":true}}],"unevaluatedProperties":false}`,
		`{"allOf":[{"additionalProperties":true}],"unevaluatedProperties":false}`,
		`{"if":{"required":["a"],"properties":{"a":true}},"then":{"properties":{"b":true}},"else":{"type":"array"},"unevaluatedProperties":false}`,
		`{"allOf":[{"prefixItems":[true]}],"contains":{"type":"string"},"unevaluatedItems":false}`,
		`{"propertyNames":{"maxLength":1},"dependentSchemas":{"a":{"required":["b"]}},"not":{"type":"string"}}`,
		`{"$dynamicAnchor":"n","$ref":"t","unevaluatedProperties":false,"$defs":{"t":{"$id":"t","$dynamicAnchor":"n","properties":{"a":true,"c":{"$dynamicRef":"#n"}}}}}`,
		`{` + draft2019 + `"$recursiveAnchor":true,"$ref":"t","unevaluatedProperties":false,"$defs":{"t":{"$id":"t","$recursiveAnchor":true,"properties":{"a":true,"c":{"$recursiveRef":"#"}}}}}`,
		`{` + draft7 + `"items":[{"type":"integer"}],"additionalItems":{"$ref":"#/items/0","type":"null"},"dependencies":{"a":["b"],"c":false}}`,
		`{"$ref":"https://json-schema.org/draft/2020-12/schema"}`,
	} {
		s := compile(t, text)
		for _, value := range values {
			document, _ := decode([]byte(value))
			if got, want := s.Validate([]byte(value)), s.root.Validate(document); (got == nil) != (want == nil) {
				t.Errorf("%s on %s: got %v, want %v", text, value, got, want)
			}
		}
	}
}
