// Package jsonform holds the JSON shapes of the types in package api. The HTTP
// door, the configuration file, the CLI and the client's admin commands all
// speak them, so a field has one name everywhere.
//
// [From] makes a shape and [API] turns it back, by copying the fields that have
// the same name. A shape of a lone list, text or number holds that in its first
// field. Shapes that differ more have converters of their own, and so have those
// of messages, for speed. The round trip loses nothing, except that a nil value or
// list may come back empty and that times come back in UTC.
//
// Errors match [api.ErrInvalid]. Only spelling is judged here: whether a name or a
// number is allowed is the broker's to say. The tag "missing" marks a field without
// which an HTTP request is refused, and says what to send.
//
// An absent setting means the default, and 0 means [api.None] wherever package
// api allows that.
package jsonform

import (
	"reflect"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// each converts a list. The result is never nil, so it is written as [].
func each[From, To any](list []From, convert func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

// List returns list, or an empty one in place of nil, which JSON writes as null.
func List[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// From returns the shape of a value of package api.
func From[Shape, V any](value V) (shape Shape) {
	_ = convert(reflect.ValueOf(&shape).Elem(), reflect.ValueOf(value)) // only the way back can refuse
	return shape
}

// API returns the value that a shape stands for.
func API[V, Shape any](shape Shape) (value V, err error) {
	err = convert(reflect.ValueOf(&value).Elem(), reflect.ValueOf(shape))
	return value, err
}

// exceptions are the conversions that do more than copy fields of the same name.
var exceptions = map[conversion]func(to, from reflect.Value) error{}

type conversion struct{ to, from reflect.Type }

func init() {
	except(WritableTime)
	except(FromTime)
	except(Moment.Time)
	except(FromKey)
	except(fromExtras)
	except(Extras.api)
	except(Key.KeyBytes)
	except(present[int64])
	except(orAbsent[int64])
	exceptChecked(nilIfEmpty[api.Token, Token])
	exceptChecked(nilIfEmpty[api.ClusterMember, ClusterMember])
	except(FromMessage)
	exceptChecked(Message.API)
	except(FromScheduleInfo)
	exceptChecked(ScheduleInfo.API)
	except(FromPublishResult)
	except(PublishResult.API)
	except(FromRecord)
	except(Record.API)
	except(FromQueueConfig)
	exceptChecked(QueueConfig.API)
	except(FromQueueInfo)
	exceptChecked(QueueInfo.API)
	except(FromTopicConfig)
	exceptChecked(TopicConfig.API)
	except(FromTopicInfo)
	exceptChecked(TopicInfo.API)
	except(FromSchemaConfig)
	exceptChecked(SchemaConfig.API)
	exceptChecked(JoinOptions.API)
}

func except[From, To any](f func(From) To) {
	exceptChecked(func(from From) (To, error) { return f(from), nil })
}

func exceptChecked[From, To any](f func(From) (To, error)) {
	exceptions[conversion{reflect.TypeFor[To](), reflect.TypeFor[From]()}] = func(to, from reflect.Value) (err error) {
		*to.Addr().Interface().(*To), err = f(from.Interface().(From))
		return err
	}
}

// nilIfEmpty is for the lists that a client reports as nil, as the broker does.
func nilIfEmpty[V, Shape any](shapes []Shape) (values []V, err error) {
	if len(shapes) > 0 {
		err = convertItems(reflect.ValueOf(&values).Elem(), reflect.ValueOf(shapes))
	}
	return values, err
}

// convert sets a zero value from its shape, or a zero shape from its value. It
// makes no list or map nil, since JSON would write that as null.
func convert(to, from reflect.Value) error {
	if exception, ok := exceptions[conversion{to.Type(), from.Type()}]; ok {
		return exception(to, from)
	}
	switch {
	case to.Kind() == reflect.Struct && to.Type() == from.Type():
		to.Set(from)
	case to.Kind() == reflect.Struct && from.Kind() == reflect.Struct:
		return convertFields(to, from)
	case to.Kind() == reflect.Struct:
		return convert(to.Field(0), from)
	case from.Kind() == reflect.Struct:
		return convert(to, from.Field(0))
	case to.Kind() == reflect.Slice:
		return convertItems(to, from)
	case to.Kind() == reflect.Map:
		return convertEntries(to, from)
	case to.Kind() != reflect.Pointer:
		to.Set(from.Convert(to.Type()))
	case !from.IsNil():
		to.Set(reflect.New(to.Type().Elem()))
		return convert(to.Elem(), from.Elem())
	}
	return nil
}

// deriver is a shape with fields that its value lacks, and that follow from the others.
type deriver interface{ derive() }

func convertFields(to, from reflect.Value) error {
	for field, target := range to.Fields() {
		source := from.FieldByName(field.Name)
		if !source.IsValid() && field.Anonymous {
			source = from
		}
		if !source.IsValid() || staysNil(field, source) {
			continue
		}
		if err := convert(target, source); err != nil {
			return err
		}
	}
	if shape, ok := to.Addr().Interface().(deriver); ok {
		shape.derive()
	}
	return nil
}

// staysNil tells a nil list or map whose field JSON leaves out, or never sees.
func staysNil(field reflect.StructField, source reflect.Value) bool {
	tag := field.Tag.Get("json")
	isNil := (source.Kind() == reflect.Slice || source.Kind() == reflect.Map) && source.IsNil()
	return isNil && (tag == "" || strings.Contains(tag, ",omit"))
}

func convertItems(to, from reflect.Value) error {
	if to.Type() == from.Type() && !from.IsNil() {
		to.Set(from)
		return nil
	}
	to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
	for i := range from.Len() {
		if err := convert(to.Index(i), from.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func convertEntries(to, from reflect.Value) error {
	to.Set(reflect.MakeMapWithSize(to.Type(), from.Len()))
	for key, source := range from.Seq2() {
		target := reflect.New(to.Type().Elem()).Elem()
		if err := convert(target, source); err != nil {
			return err
		}
		to.SetMapIndex(key, target)
	}
	return nil
}
