package machine

import (
	"encoding/base64"

	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// A mark stays on an object until that is deleted. So package declare can tell what it has
// made from a later object of the same name.
//
//	Marks  namespace, kind, name  ->  nothing

// ObjectKind is stored, so a new one goes last.
type ObjectKind uint8

// The kinds of object that can be marked.
const (
	RoleObject ObjectKind = iota + 1
	UserObject
	NamespaceObject
	TopicObject
	QueueObject
	ScheduleObject
	ExchangeObject
	BindingObject
	SubjectObject
)

// Object names one. Roles and users have no Namespace, a namespace has no Name, and a binding has its Binding in place of one.
type Object struct {
	Kind            ObjectKind
	Namespace, Name string
	Binding         Binding
}

func codeObject(c *codec.Coder, o *Object) {
	codec.Uint(c, &o.Kind)
	codec.String(c, &o.Namespace)
	codec.String(c, &o.Name)
	codec.Nested(c, o.Binding.Code)
}

// Objects travel between nodes as they are journalled, since a binding is not text.
type Objects []Object

func (all *Objects) code(c *codec.Coder) { codec.Slice(c, (*[]Object)(all), codeObject) }

// MarshalText implements [encoding.TextMarshaler].
func (all Objects) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, codec.Encode(nil, all.code)), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (all *Objects) UnmarshalText(text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return err
	}
	return codec.Decode(data, all.code)
}

// marksOf is the prefix of the marks of one kind. Roles and users are in namespace zero.
func marksOf(namespace NamespaceID, kind ObjectKind) state.Key {
	return state.Marks.Key().Uint64(uint64(namespace)).Byte(byte(kind))
}

// markKey also reports whether the object exists.
func (m *Machine) markKey(o *Object) (_ state.Key, exists bool) {
	s, name := m.namespace(o.Namespace), o.Name
	if s == &nowhere && o.Kind != RoleObject && o.Kind != UserObject {
		return nil, false
	}
	switch o.Kind {
	case RoleObject:
		_, err := m.accounts.Role(name)
		return marksOf(0, o.Kind).Text(name), err == nil
	case UserObject:
		_, err := m.accounts.User(name)
		return marksOf(0, o.Kind).Text(name), err == nil
	case NamespaceObject:
		exists = true
	case TopicObject:
		_, exists = s.topics.Get(name)
	case QueueObject:
		_, exists = s.queues.Get(name)
	case ScheduleObject:
		_, exists = s.schedules.wakeAt.Get(name)
	case ExchangeObject:
		_, exists = s.exchanges().byName.Get(name)
	case BindingObject:
		name, exists = string(o.Binding.key(s)), s.binding(&o.Binding) != nil
	case SubjectObject:
		exists = s.schemas.Has(name)
	}
	if !exists {
		return nil, false
	}
	return marksOf(s.id(), o.Kind).Text(name), true
}

// mark passes over an object that does not exist.
func (m *Machine) mark(o *Object) {
	if key, exists := m.markKey(o); exists {
		m.state.Put(key, nil)
	}
}

// unmark is called for each object that is deleted.
func (m *Machine) unmark(namespace NamespaceID, kind ObjectKind, name string) {
	m.state.Delete(marksOf(namespace, kind).Text(name))
}

// unmarkSubjects is for a namespace that is being deleted. It reports whether it has reached its bound.
func (m *Machine) unmarkSubjects(s *namespaceState) (more bool) {
	left, prefix := StepCost, marksOf(s.id(), SubjectObject)
	for key := range m.state.Scan(prefix, prefix) {
		m.state.Delete(key)
		left--
		if left == 0 {
			return true
		}
	}
	return false
}

// IsUnmarked reports whether an object exists, and has no mark.
func (v View) IsUnmarked(o *Object) bool {
	key, exists := v.m.markKey(o)
	if !exists {
		return false
	}
	_, marked := v.m.state.Get(key)
	return !marked
}
