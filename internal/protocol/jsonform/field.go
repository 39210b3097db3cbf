package jsonform

import (
	"encoding"
	"encoding/base64"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
)

// Fields lists the fields of a struct as JSON sees them, each with its JSON
// name as its Name. A struct's own field hides one of a struct that it embeds.
func Fields(t reflect.Type) []reflect.StructField {
	var own, embedded []reflect.StructField
	for field := range t.Fields() {
		field.Name, _, _ = strings.Cut(field.Tag.Get("json"), ",")
		if field.Name != "" {
			own = append(own, field)
		} else if field.Anonymous {
			for _, inner := range Fields(field.Type) {
				inner.Index = slices.Concat(field.Index, inner.Index)
				embedded = append(embedded, inner)
			}
		}
	}
	return append(own, slices.DeleteFunc(embedded, func(inner reflect.StructField) bool {
		return slices.ContainsFunc(own, func(field reflect.StructField) bool { return field.Name == inner.Name })
	})...)
}

var knownFields sync.Map // of a reflect.Type, its Fields

// FindField returns the field of a struct that has that JSON name. Its error
// calls the name a what, such as "field", and suggests the likely one.
func FindField(t reflect.Type, what, name string) (reflect.StructField, error) {
	cached, ok := knownFields.Load(t)
	if !ok {
		cached, _ = knownFields.LoadOrStore(t, Fields(t))
	}
	fields := cached.([]reflect.StructField)
	if i := slices.IndexFunc(fields, func(field reflect.StructField) bool { return field.Name == name }); i >= 0 {
		return fields[i], nil
	}
	return reflect.StructField{}, unknown(what, name, each(fields, func(field reflect.StructField) string { return field.Name }))
}

// SetText reads a single value, as a query or a YAML file has it, into v.
func SetText(v reflect.Value, text string) error {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	err := setText(v, text)
	if err != nil && !errors.As(err, new(*api.Error)) {
		return api.ErrInvalid.Withf("expected %s, not %.64q", expected(v.Type()), text)
	}
	return err
}

func setText(v reflect.Value, text string) (err error) {
	switch to := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		err = to.UnmarshalText([]byte(text))
	case *[]byte:
		*to, err = base64.StdEncoding.DecodeString(text)
	case *bool:
		*to, err = strconv.ParseBool(text)
	case *int:
		*to, err = strconv.Atoi(text)
	case *int64:
		*to, err = strconv.ParseInt(text, 10, 64)
	case *float64:
		*to, err = strconv.ParseFloat(text, 64)
	default:
		v.SetString(text)
	}
	return err
}

// unknown refuses a name that is not among those known. It suggests the
// nearest, or lists them all if none is near.
func unknown(what, name string, known []string) error {
	if len(known) == 0 {
		return api.ErrInvalid.Withf("unknown %s %.64q: none is taken here", what, name)
	}
	typed := strings.ToLower(name[:min(len(name), 64)])
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(typed, a) - distance(typed, b) })
	if distance(typed, nearest) <= max(1, len(nearest)/3) {
		return api.ErrInvalid.Withf("unknown %s %.64q: did you mean %q?", what, name, nearest)
	}
	return api.ErrInvalid.Withf("unknown %s %.64q: use one of %s", what, name, strings.Join(known, ", "))
}

// distance counts the bytes to insert, delete, replace or swap to turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			default:
				d[i][j] = 1 + min(d[i-1][j], d[i][j-1], d[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					d[i][j] = min(d[i][j], 1+d[i-2][j-2])
				}
			}
		}
	}
	return d[len(a)][len(b)]
}
