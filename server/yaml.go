package server

import (
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// errEmptyFile keeps what a failed export or an unfinished save leaves from being taken for the removal of all entries.
var errEmptyFile = errors.New("the file is empty: if it is meant to list nothing, write {}")

// decodeYAML reads one document into a struct with json tags. The type of each
// field decides how its text is read, so `name: 007` and `http: off` stay as
// they are written.
func decodeYAML(data []byte, into any) error {
	text, err := toUTF8(data)
	if err != nil {
		return err
	}
	text, restore := hideBraces(text)
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for found := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) && found {
			return nil
		} else if errors.Is(err, io.EOF) {
			return errEmptyFile
		} else if err != nil {
			return syntaxError(text, err)
		}
		root := document.Content[0]
		if isNull(root) {
			continue
		}
		if found {
			return faultAt(root, `a second document begins here: remove the "---" before it`)
		}
		found = true
		if err := expandNodes(root, restore); err != nil {
			return err
		}
		if err := decodeNode(root, into); err != nil {
			return err
		}
	}
}

var blankLine = regexp.MustCompile(`(?m)^[ \t]+$`)

// toUTF8 also drops the tabs that editors leave on empty lines, which YAML forbids.
func toUTF8(data []byte) (string, error) {
	text, badLine := usertext.File(data)
	if badLine > 0 {
		return "", api.ErrInvalid.Withf("line %d: this is not UTF-8: save the file as UTF-8", badLine)
	}
	return blankLine.ReplaceAllString(text, ""), nil
}

// slips are causes of a syntax error that the parser's message does not name.
var slips = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^[ -]*\t`), "this line is indented with a tab, which YAML forbids: use spaces"},
	{regexp.MustCompile(`(?m)(^|[:-]) *\x{a0}`), "this line has a no-break space, as text from a web page may: type a plain space in its place"},
	{regexp.MustCompile("(?m)^```"), "this line is a Markdown fence: remove it"},
}

func syntaxError(text string, err error) error {
	for _, slip := range slips {
		if at := slip.pattern.FindStringIndex(text); at != nil {
			return api.ErrInvalid.Withf("line %d: %s", 1+strings.Count(text[:at[1]], "\n"), slip.advice)
		}
	}
	return api.ErrInvalid.Withf("%s: check the indentation, and put quotes around text that starts with one of * > ! # &",
		anchorName.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "anchor"))
}

// anchorName may be a password that starts with a star.
var anchorName = regexp.MustCompile(`anchor '.*'`)

// nodeReader is a part of the file that has more than one form.
type nodeReader interface{ readNode(*yaml.Node) error }

func decodeNode(node *yaml.Node, into any) error {
	return decodeValue(node, reflect.ValueOf(into).Elem())
}

func decodeValue(node *yaml.Node, v reflect.Value) error {
	node = resolve(node)
	// An exclusion without its quotes would else vanish, as a tag.
	if node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!") {
		return faultAt(node, "YAML reads %.64s as a tag: put it in quotes", node.Tag)
	}
	if isNull(node) && node.Value == "~" && v.Type() == reflect.TypeFor[dataPath]() {
		return faultAt(node, `YAML reads a bare ~ as nothing: write ~/ for the home folder, or leave this line out for ./data`)
	}
	if node.Value == "null" && isNull(node) && v.Type() == reflect.TypeFor[jsonform.NullableText]() {
		return decodeAsJSON(node, v)
	}
	if isNull(node) {
		return nil
	}
	if reader, ok := v.Addr().Interface().(nodeReader); ok {
		return reader.readNode(node)
	}
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[jsonform.Headers]() && node.Kind == yaml.MappingNode:
		return decodeHeaders(node, v.Addr().Interface().(*jsonform.Headers))
	case v.Type() == reflect.TypeFor[jsonform.Headers](), v.Type() == reflect.TypeFor[jsonform.SchemaText]() && node.Kind == yaml.MappingNode:
		return decodeAsJSON(node, v)
	case kind == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct:
		v.Set(reflect.New(v.Type().Elem()))
		return decodeValue(node, v.Elem())
	case kind == reflect.Interface: // a binding's argument, whose type matters
		return atLine(node, node.Decode(v.Addr().Interface()))
	case kind == reflect.Slice && v.Type() != reflect.TypeFor[[]byte]():
		return decodeList(node, v)
	case (kind == reflect.Struct || kind == reflect.Map) && !jsonform.ReadsItself(v.Type()):
		return decodeMapping(node, v)
	case node.Kind != yaml.ScalarNode:
		return faultAt(node, "expected one value here, not a list or keys")
	case node.Style == 0 && curlyQuoted.MatchString(node.Value):
		return faultAt(node, `this value has curly quotes, as a word processor makes them: type plain ones, such as "`)
	}
	return atLine(node, jsonform.SetText(v, node.Value))
}

// decodeAsJSON is for the forms that only JSON's readers know.
func decodeAsJSON(node *yaml.Node, v reflect.Value) error {
	var value any
	if err := node.Decode(&value); err != nil {
		return atLine(node, err)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return faultAt(node, "this has no form in JSON: put quotes around each key")
	}
	return atLine(node, json.Unmarshal(text, v.Addr().Interface()))
}

// curlyQuoted would else keep its quotes, and as a filter match nothing.
var curlyQuoted = regexp.MustCompile(`^[“”„‘’].*[“”‘’]$`)

// decodeList also takes one item alone for a list.
func decodeList(node *yaml.Node, list reflect.Value) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	list.Set(reflect.MakeSlice(list.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decodeValue(item, list.Index(i)); err != nil {
			return err
		}
		// YAML folds `- >` to nothing, and takes `- #` for a comment.
		item = resolve(item)
		if item.Kind == yaml.ScalarNode && item.Value == "" && item.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0 {
			return faultAt(item, "this item is empty: put quotes around text that starts with # or >")
		}
	}
	return nil
}

func decodeMapping(node *yaml.Node, v reflect.Value) error {
	if node.Kind != yaml.MappingNode {
		return faultAt(node, `expected keys with values, each written "key: value"`)
	}
	pairs, err := pairsOf(node, 0)
	if err != nil {
		return err
	}
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for _, pair := range pairs {
		if err := decodePair(pair, v); err != nil {
			return err
		}
	}
	return nil
}

// decodeHeaders keeps their order.
func decodeHeaders(node *yaml.Node, headers *jsonform.Headers) error {
	pairs, err := pairsOf(node, 0)
	for i := 0; i < len(pairs) && err == nil; i++ {
		*headers = append(*headers, api.Header{Key: pairs[i].key.Value})
		err = decodeNode(pairs[i].value, &(*headers)[i].Value)
	}
	return err
}

func decodePair(p pair, v reflect.Value) error {
	if v.Kind() == reflect.Map {
		value := reflect.New(v.Type().Elem()).Elem()
		err := decodeValue(p.value, value)
		v.SetMapIndex(reflect.ValueOf(p.key.Value), value)
		return err
	}
	field, err := jsonform.FindField(v.Type(), "key", p.key.Value)
	if err != nil {
		return atLine(p.key, err)
	}
	return decodeValue(p.value, v.FieldByIndex(field.Index))
}

type pair struct{ key, value *yaml.Node }

// maxMergeDepth stops a mapping that merges itself.
const maxMergeDepth = 8

// pairsOf lists a mapping's own keys, and then those that "<<" adds to them.
func pairsOf(node *yaml.Node, depth int) ([]pair, error) {
	var pairs []pair
	var bases []*yaml.Node
	lines := map[string]int{}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := resolve(node.Content[i]), resolve(node.Content[i+1])
		if line, ok := lines[key.Value]; ok {
			return nil, faultAt(key, "%.64q is already set on line %d: keep one", key.Value, line)
		}
		lines[key.Value] = key.Line
		switch {
		case key.Tag != "!!merge":
			pairs = append(pairs, pair{key, value})
		case value.Kind == yaml.SequenceNode:
			bases = value.Content
		default:
			bases = []*yaml.Node{value}
		}
	}
	for _, base := range bases {
		base = resolve(base)
		if base.Kind != yaml.MappingNode || depth == maxMergeDepth {
			return nil, faultAt(node, `"<<" needs the keys of another entry, as in "<<: *name"`)
		}
		inherited, err := pairsOf(base, depth+1)
		if err != nil {
			return nil, err
		}
		for _, p := range inherited {
			if _, ok := lines[p.key.Value]; !ok {
				lines[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func faultAt(node *yaml.Node, format string, args ...any) error {
	return api.ErrInvalid.Withf("line "+strconv.Itoa(node.Line)+": "+format, args...)
}

func atLine(node *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return faultAt(node, "%v", err)
}
