package schema

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func compile(t testing.TB, text string) *Schema {
	t.Helper()
	s, err := Compile(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return s
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || err != nil && (!strings.Contains(err.Error(), text) || len(err.Error()) > 2000) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func TestABadSchemaIsRefusedWithItsPlace(t *testing.T) {
	doubling := `{"$ref":"#/$defs/0","$defs":{"40":{}`
	for i := range 40 {
		doubling += fmt.Sprintf(`,"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i+1)
	}
	for _, c := range []struct {
		schema string
		kind   error
		text   string
	}{
		{"", api.ErrInvalid, "not JSON"},
		{"{\r\n  \"type\": object\r\n}", api.ErrInvalid, "line 2, column 11"},
		{"{} {}", api.ErrInvalid, "line 1, column 4"},
		{"\xff\xfe{\x00}\x00", api.ErrInvalid, "not UTF-8"},
		{`[]`, api.ErrInvalid, "at the top level"},
		{`{"properties":{"id":{"type":"int"}}}`, api.ErrInvalid, "at /properties/id/type"},
		{`{"pattern":"("}`, api.ErrInvalid, "at /pattern"},
		{`{"$ref":"#/$defs/gone"}`, api.ErrInvalid, `"#/$defs/gone"`},
		{`{"$ref":"order.json"}`, api.ErrInvalid, `refers to "order.json"`},
		{`{"items":{"allOf":[{"$ref":"#/items"}]}}`, api.ErrInvalid, "#/items refers to itself"},
		{doubling + "}}", api.ErrTooLarge, "expands past"},
		{`{"minimum":1e99999999}`, api.ErrTooLarge, "exponent"},
		{strings.Repeat(" ", MaxBytes) + "{}", api.ErrTooLarge, "limit of 262144"},
		{strings.Repeat(`{"not":`, 200), api.ErrTooLarge, "128 levels"},
		{`{"enum":[` + strings.Repeat("1,", maxSchemaElements) + "1]}", api.ErrTooLarge, "elements"},
	} {
		_, err := Compile(c.schema)
		wantError(t, err, c.kind, c.text)
	}
}

func TestNothingIsFetchedOrRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a URL was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	fileURL := "file:///" + strings.TrimPrefix(filepath.ToSlash(file), "/")
	for _, target := range []string{server.URL, fileURL} {
		for _, form := range []string{`{"$ref":%q}`, `{"$schema":%q}`, `{"$dynamicRef":%q}`, `{"$id":"%s/x","$ref":"../schema.json"}`} {
			_, err := Compile(fmt.Sprintf(form, target))
			wantError(t, err, api.ErrInvalid, "nothing is ever fetched")
		}
	}
}

func TestCanonicalIgnoresSpacingKeyOrderAndBOM(t *testing.T) {
	s := compile(t, "\ufeff{\r\n \"title\": \"a <b>\",\r\n \"enum\": [2, 12345678901234567890123]\r\n}\r\n")
	if want := `{"enum":[2,12345678901234567890123],"title":"a <b>"}`; s.Normalized() != want {
		t.Errorf("got %s, want %s", s.Normalized(), want)
	}
}

const order = `{"type":"object","required":["id"],"additionalProperties":false,"properties":{
	"id":{"type":"integer","minimum":1},
	"tags":{"additionalProperties":{"type":"string","pattern":"^[a-z]+$"}},
	"items":{"items":{"properties":{"price":{"type":"number"}}}}}}`

func TestAViolationNamesTheField(t *testing.T) {
	s := compile(t, order)
	for _, value := range []string{`{"id":1}`, "\ufeff{\"id\":1e3}\r\n", `{"id":1,"tags":{"\"1e99999":"a"}}`} {
		wantError(t, s.Validate([]byte(value)), nil, "")
	}
	for value, text := range map[string]string{
		``:                                       "not JSON",
		`hello`:                                  "not JSON",
		`{"id":1} x`:                             "column 10",
		`{}`:                                     "schema: at the top level: missing property 'id'",
		`{"id":"1"}`:                             "at /id: got string, want integer",
		`{"id":1e99999999}`:                      "exponent",
		`{"id":1,"z":1,"a":1}`:                   "'a', 'z'",
		`{"id":1,"items":[{},{"price":"free"}]}`: "at /items/1/price",
		`{"id":1,"tags":{"a/\u001b\n":1}}`:       `at /tags/a~1\x1b\n:`,
		`{"id":1,"tags":{"a":1,"b":1,"c":1,"d":1,"e":1}}`:           "and 2 more",
		`{"id":1,"tags":{"a":"` + strings.Repeat("A", 9999) + `"}}`: "at /tags/a",
	} {
		wantError(t, s.Validate([]byte(value)), api.ErrSchemaViolation, text)
	}
}

func BenchmarkValidate(b *testing.B) {
	s := compile(b, order)
	value := []byte(`{"id":12345,"tags":{"region":"eu","channel":"web"},"items":[{"price":9.99},{"price":120},{"price":0.5},{"price":14.25}]}`)
	for b.Loop() {
		if err := s.Validate(value); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkCompileLargest(b *testing.B) {
	text := `{"prefixItems":[` + strings.Repeat("true,", maxSchemaElements-2) + "true]}"
	for b.Loop() {
		compile(b, text)
	}
}
