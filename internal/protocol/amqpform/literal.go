package amqpform

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// A headers exchange compares values whatever their width, so that a byte equals a long, but text
// equals no number. JSON draws just those lines, and is also how other doors give a binding's arguments.

// Literal returns the value as JSON, spelled in one way.
func (v Value) Literal() string {
	text, _ := json.Marshal(v.generic()) // which has only what JSON can hold
	return string(text)
}

func (v Value) generic() any {
	plain, _ := v.Plain()
	switch v.Type {
	case TypeVoid:
		return nil
	case TypeText, 'x':
		if !utf8.ValidString(plain) {
			return map[string][]byte{"base64": []byte(plain)}
		}
		return plain
	case TypeTable:
		return Table(v.Data).Arguments()
	case TypeArray:
		items := []any{}
		for item := range v.Items {
			items = append(items, item.generic())
		}
		return items
	}
	if !json.Valid([]byte(plain)) { // it is not finite
		return plain
	}
	return json.RawMessage(plain)
}

// Arguments returns a table as the arguments of a binding.
func (t Table) Arguments() api.Arguments {
	arguments := api.Arguments{}
	for name, v := range t.All {
		if _, repeated := arguments[name]; !repeated {
			arguments[name] = v.generic()
		}
	}
	return arguments
}
