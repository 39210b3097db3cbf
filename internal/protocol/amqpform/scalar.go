package amqpform

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/fanlog/fanlog/api"
)

// Scalar returns the text, flag or whole number that an argument has, whichever of Go's types holds it.
func Scalar(argument any) (v Value, ok bool) {
	switch argument := argument.(type) {
	case string:
		return Text(argument), true
	case bool:
		return Bool(argument), true
	}
	literal, _ := json.Marshal(argument) // without one, it is no number
	n, err := strconv.ParseInt(string(literal), 10, 64)
	return Long(n), err == nil
}

// TableOfScalars returns a queue's arguments as a table.
func TableOfScalars(arguments api.Arguments) (Table, error) {
	const most = 64
	if len(arguments) > most {
		return "", api.ErrTooLarge.Withf("amqp has %d arguments, past the limit of %d: give fewer", len(arguments), most)
	}
	var fields []Field
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		v, ok := Scalar(arguments[name])
		if !ok || max(len(name), len(v.Data)) > MaxShort {
			return "", api.ErrInvalid.Withf("argument %.64q must be a whole number, true, false or text of up to %d bytes", name, MaxShort)
		}
		fields = append(fields, Field{name, v})
	}
	return NewTable(fields...), nil
}

// Scalars is the opposite of [TableOfScalars]. It returns nil for an empty table.
func (t Table) Scalars() (arguments api.Arguments) {
	for name, v := range t.All {
		if arguments == nil {
			arguments = api.Arguments{}
		}
		switch n, isInt := v.Int(); {
		case isInt:
			arguments[name] = n
		case v.Type == TypeBool:
			arguments[name] = v.IsTrue()
		default:
			arguments[name] = v.Data
		}
	}
	return arguments
}
