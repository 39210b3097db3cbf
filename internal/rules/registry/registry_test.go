package registry

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
	"github.com/fanlog/fanlog/internal/rules/schema/protobuf"
)

func compile(t *testing.T, kind api.SchemaType, text string, dependencies ...schema.Dependency) Compiled {
	t.Helper()
	compiled, err := Compile(kind, text, dependencies)
	if err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return compiled
}

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func field(kind string) string { return record(`{"name":"a","type":` + kind + `}`) }

func message(body string) string { return `syntax = "proto3"; message M {` + body + `}` }

func TestEachTypeHasItsOwnRulesOfCompatibility(t *testing.T) {
	const ab, abc = `{"type":"enum","name":"E","symbols":["A","B"]`, `{"type":"enum","name":"E","symbols":["A","B","C"]}`
	for _, c := range []struct {
		kind              api.SchemaType
		old, next         string
		backward, forward bool
	}{
		{api.SchemaAvro, record(``), field(`"int"`), false, true},
		{api.SchemaAvro, record(``), field(`["null","int"],"default":null`), true, true},
		{api.SchemaAvro, field(`"int"`), field(`"long"`), true, false},
		{api.SchemaAvro, field(`"string"`), field(`"bytes"`), true, true},
		{api.SchemaAvro, field(`"string"`), field(`["null","string"]`), true, false},
		{api.SchemaAvro, field(`"int"`), record(`{"name":"b","aliases":["a"],"type":"int"}`), true, false},
		{api.SchemaAvro, field(ab + `}`), field(abc), true, false},
		{api.SchemaAvro, field(ab + `,"default":"A"}`), field(abc), true, true},
		{api.SchemaAvro, field(`["null","R"]`), record(`{"name":"a","type":["null","R"]},{"name":"b","type":"int"}`), false, true},
		{api.SchemaAvro, `{"type":"map","values":"int"}`, `{"type":"map","values":"boolean"}`, false, false},
		{api.SchemaAvro, record(``), `{"type":"record","name":"S","fields":[]}`, false, false},
		{api.SchemaProtobuf, message(`int32 a = 1;`), message(`int64 b = 1; M c = 2;`), true, true},
		{api.SchemaProtobuf, message(`int32 a = 1;`), message(`string a = 1;`), false, false},
		{api.SchemaProtobuf, message(`int32 a = 1;`), message(`optional int32 a = 1;`), true, true},
		{api.SchemaProtobuf, message(`map<string, int32> a = 1;`), message(`map<string, M> b = 1;`), false, false},
		{api.SchemaProtobuf, message(``), message(`message N {}`), true, false},
		{api.SchemaProtobuf, message(`int32 a = 1; int32 b = 2;`), message(`oneof o { int32 a = 1; int32 b = 2; }`), false, true},
		{api.SchemaProtobuf, `message M {}`, `message M { required int32 a = 1; }`, false, false},
	} {
		old, next := compile(t, c.kind, c.old), compile(t, c.kind, c.next)
		for mode, want := range map[api.Compatibility]bool{
			api.CompatibilityBackward: c.backward, api.CompatibilityForwardTransitive: c.forward, api.CompatibilityFull: c.backward && c.forward, api.CompatibilityNone: true,
		} {
			if got := Incompatibilities(mode, old, next); (len(got) == 0) != want {
				t.Errorf("%s, from %s to %s: %q", mode, c.old, c.next, got)
			}
		}
	}
}

func TestValuesAreCheckedAndDecoded(t *testing.T) {
	order := compile(t, api.SchemaAvro, record(`{"name":"id","type":"int"},{"name":"tags","type":{"type":"map","values":["null","shop.Tag"]}}`),
		schema.Dependency{Name: "shop.Tag", Text: `{"type":"enum","name":"Tag","namespace":"shop","symbols":["NEW","OLD"]}`})
	file := compile(t, api.SchemaProtobuf, `syntax = "proto3"; import "tag.proto"; message A { string s = 1; message B { repeated int32 n = 1; Tag tag = 2; } }`,
		schema.Dependency{Name: "tag.proto", Text: `syntax = "proto3"; enum Tag { NEW = 0; OLD = 1; }`})
	object := compile(t, api.SchemaJSON, `{"$id":"https://example.com/s/order.json","properties":{"id":{"$ref":"id.json"}}}`, schema.Dependency{Name: "./id.json", Text: `{"type":"integer"}`})
	for _, c := range []struct {
		Compiled
		value, json, refusal string
	}{
		{order, "\x0e\x02\x02k\x02\x02\x00", `{"id":7,"tags":{"k":"OLD"}}`, ""},
		{order, "\x0e\x02\x02k\x02\x04\x00", "", "/tags: it takes choice 3 of 2"},
		{order, "\x0e", "", "ends too soon"},
		{order, "\x0e\x00\x00", "", "1 byte after its end"},
		{compile(t, api.SchemaAvro, `{"type":"array","items":"null"}`), "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\x00", "", "more items than the limit"},
		{compile(t, api.SchemaAvro, field(`"R"`)), "", "", "nested past the limit"},
		{file, "\x00\x0a\x01x", `{"s":"x"}`, ""},
		{file, "\x04\x00\x00\x0a\x02\x01\x02\x10\x01", `{"n":[1,2],"tag":"OLD"}`, ""},
		{file, "\x00\x08\x01", "", "s: it is encoded as another type"},
		{file, "\x00\x0a\x01\xff", "", "UTF-8"},
		{file, "\x02\x02", "", "names no message"},
		{file, "\x0a\x01x", `{"s":"x"}`, ""},
		{object, `{"id":1}`, `{"id":1}`, ""},
		{object, `{"id":"one"}`, "", "id"},
	} {
		err := c.Validate([]byte(c.value))
		if c.refusal != "" {
			if !errors.Is(err, api.ErrSchemaViolation) || !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("%q: got %v, want %s", c.value, err, c.refusal)
			}
		} else if decoded, decodeErr := c.Decode([]byte(c.value)); err != nil || string(decoded) != c.json {
			t.Errorf("%q: got %s, %v, %v", c.value, decoded, err, decodeErr)
		}
	}

	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		value := make([]byte, random.IntN(10))
		for i := range value {
			value[i] = "\x00\x00\x01\x02\x02\x04\x0a\x0b\x0c\x10\x7f\xff"[random.IntN(12)]
		}
		for _, s := range []Compiled{order, file} {
			if decoded, err := s.Decode(value); s.Validate(value) == nil && (err != nil || !json.Valid(decoded)) {
				t.Fatalf("%q is valid, and does not decode: %v", value, err)
			}
		}
	}
}

func TestSpellingMakesNoDifference(t *testing.T) {
	a := compile(t, api.SchemaAvro, `{"type":"record","name":"n.R","fields":[{"name":"a","type":{"type":"string"}},{"name":"b","type":["null","R"]}]}`)
	b := compile(t, api.SchemaAvro, `{"namespace": "n", "name": "R", "type": "record", "fields": [{"type": "string", "name": "a"}, {"name": "b", "type": ["null", "n.R"]}]}`)
	if a.Normalized() != b.Normalized() {
		t.Errorf("%s differs from %s", a.Normalized(), b.Normalized())
	}
}

func TestDescriptorAndTextAreTheSameSchema(t *testing.T) {
	for _, text := range []string{
		`syntax = "proto3"; package a.b; import public "google/protobuf/timestamp.proto"; option java_package = "x%d"; option optimize_for = SPEED;
		message M { message First {} map<string, M> m = 1; message Last {} optional int32 o = 2 [json_name = "O", deprecated = true];
		oneof k { string s = 3; google.protobuf.Timestamp t = 4; } reserved 9 to 11; reserved "z"; enum E { A = 0; reserved 5; } }
		service S { rpc Get(M) returns (stream M); }`,
		`message M { optional group G = 1 { required bytes b = 2 [default = "\0\"é"]; } optional string s = 3 [default = "\"é\n"]; extensions 100 to max; }
		extend M { repeated float f = 100 [packed = true]; }`,
		`edition = "2023"; message M { int32 a = 1 [features.field_presence = IMPLICIT]; reserved b; }`,
	} {
		first := compile(t, api.SchemaProtobuf, text)
		serialized, err := first.(*protobuf.Schema).Serialized()
		again := compile(t, api.SchemaProtobuf, Tidy(api.SchemaSource{Type: "protobuf", Schema: serialized}).Schema).(*protobuf.Schema)
		if reserialized, _ := again.Serialized(); err != nil || reserialized != serialized || again.Normalized() != first.Normalized() {
			t.Errorf("%v:\n%s\nhas become\n%s", err, first.Normalized(), again.Normalized())
		}
	}
}

func TestBadAndCostlySchemasAreRefused(t *testing.T) {
	for _, c := range []struct {
		kind api.SchemaType
		text string
		want error
	}{
		{"XML", `{}`, api.ErrInvalid},
		{api.SchemaAvro, `null`, api.ErrInvalid},
		{api.SchemaAvro, field(`"Missing"`), api.ErrInvalid},
		{api.SchemaAvro, field(`"int","default":"seven"`), api.ErrInvalid},
		{api.SchemaAvro, field(`[],"default":1`), api.ErrInvalid},
		{api.SchemaAvro, record(`{"name":"a","type":"R","default":{}},null`), api.ErrInvalid},
		{api.SchemaAvro, strings.Repeat(`{"type":"array","items":`, 200) + `"int"` + strings.Repeat("}", 200), api.ErrTooLarge},
		{api.SchemaAvro, fmt.Sprintf(`{"type":"enum","name":"E","namespace":%q,"symbols":["A"]}`, strings.Repeat("n", 1000)), api.ErrTooLarge},
		{api.SchemaProtobuf, ``, api.ErrInvalid},
		{api.SchemaProtobuf, `message {`, api.ErrInvalid},
		{api.SchemaProtobuf, `import "registry_test.go";`, api.ErrInvalid},
		{api.SchemaProtobuf, `import "default";`, api.ErrInvalid},
		{api.SchemaProtobuf, strings.Repeat("message M {", 10_000), api.ErrTooLarge},
	} {
		if _, err := Compile(c.kind, c.text, nil); !errors.Is(err, c.want) {
			t.Errorf("%.80s: got %v", c.text, err)
		}
	}
	// Its default would take a terabyte.
	compile(t, api.SchemaAvro, field(`{"type":"fixed","name":"F","size":1000000000000},"default":""`))
}
