package remote

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Query holds a request's parameters.
type Query url.Values

// queryOf returns a parameter for each field of a shape.
func queryOf(shape any) Query {
	q, v := Query{}, reflect.ValueOf(shape)
	for _, field := range jsonform.Fields(v.Type()) {
		q.Set(field.Name, v.FieldByIndex(field.Index).Interface())
	}
	return q
}

// Set gives a parameter the text of a value, unless that is its type's zero.
// A pointer to zero is not.
func (q Query) Set(name string, value any) Query {
	v := reflect.ValueOf(value)
	if v.IsZero() {
		return q
	}
	switch value := reflect.Indirect(v).Interface().(type) {
	case []string:
		q[name] = value
	case []byte:
		q[name] = []string{base64.StdEncoding.EncodeToString(value)}
	case time.Time:
		q[name] = []string{value.Format(time.RFC3339Nano)}
	default:
		q[name] = []string{fmt.Sprint(value)}
	}
	return q
}

// SetKey adds a message's key, unless it is nil.
func (q Query) SetKey(key []byte) Query {
	form := jsonform.FromKey(key)
	return q.Set("key", form.Key).Set("key_base64", form.KeyBase64)
}

// encode writes no space as "+", which the door may read as a wildcard.
func (q Query) encode() string { return strings.ReplaceAll(url.Values(q).Encode(), "+", "%20") }
