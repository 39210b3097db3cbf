package httpapi

import (
	"net/url"
	"reflect"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// decodeQuery reads a query into a struct with json tags. Only a []string may
// be given more than once, and a bool may go without a value.
func decodeQuery(query string, into any) error {
	target := reflect.ValueOf(into).Elem()
	seen := map[string]bool{}
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		rawName, raw, hasValue := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(rawName)
		if err != nil {
			return badEscape(rawName)
		}
		field, err := jsonform.FindField(target.Type(), "query parameter", name)
		if err != nil {
			return err
		}
		text, err := unescape(name, field.Type, raw)
		if err != nil {
			return badEscape(raw)
		}
		value := target.FieldByIndex(field.Index)
		if list, ok := value.Addr().Interface().(*[]string); ok {
			*list = append(*list, text)
			continue
		}
		if seen[name] {
			return api.ErrInvalid.Withf("query parameter %s is given twice: keep one", name)
		}
		seen[name] = true
		if value.Kind() == reflect.Bool && !hasValue {
			text = "true"
		}
		if err := jsonform.SetText(value, text); err != nil {
			return api.ErrInvalid.Withf("query parameter %s: %v", name, err)
		}
	}
	return nil
}

// unescape reads "+" as a space, as queries do, except where whoever typed it
// can only have meant a plus: in a time, in base64, and as a filter's wildcard.
func unescape(name string, t reflect.Type, raw string) (string, error) {
	if t.Kind() == reflect.Struct || t == reflect.TypeFor[[]byte]() {
		return url.PathUnescape(raw)
	}
	if name == "filter" {
		levels := strings.Split(raw, "/")
		for i, level := range levels {
			if level == "+" || i == 0 && level == "!+" {
				levels[i] = strings.Replace(level, "+", "%2B", 1)
			}
		}
		raw = strings.Join(levels, "/")
	}
	return url.QueryUnescape(raw)
}

func badEscape(text string) error {
	return api.ErrInvalid.Withf("%.64q has a %% that starts no escape: write it as %%25", text)
}
