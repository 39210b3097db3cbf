package declare

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// settings are the values that something is given, as JSON, under the names that the
// HTTP door has for them. A setting that is not given is absent.
type settings map[string]string

// form is the shapes that have settings.
type form interface {
	jsonform.RoleConfig | jsonform.ExchangeConfig | jsonform.TopicConfig | jsonform.QueueConfig | jsonform.ScheduleConfig |
		jsonform.SubjectConfig | jsonform.AMQPDeclaration | jsonform.NamespaceConfig
}

// nested are the objects whose fields are each a setting, such as "backoff.max".
var nested = []string{"backoff", "push", "config", "schemas", "quotas"}

// secrets are the settings that a broker does not report, and that a plan does not repeat.
var secrets = []string{"push.secret", "push.headers"}

// settingsOf cannot fail, since a form holds only what JSON can.
func settingsOf[F form](f F) settings {
	text, _ := json.Marshal(f)
	s := settings{}
	s.addFields("", text)
	return s
}

func (s settings) addFields(prefix string, object json.RawMessage) {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields) // it has just been marshalled
	for name, value := range fields {
		if slices.Contains(nested, name) {
			s.addFields(name+".", value)
		} else {
			s[prefix+name] = string(value)
		}
	}
}

// configOf returns settings as package api has them, by way of their form.
func configOf[Config any, F form](s settings) (none Config, _ error) {
	var f F
	for name, value := range s {
		object := `{"` + name + `":` + value + `}`
		if outer, inner, ok := strings.Cut(name, "."); ok {
			object = `{"` + outer + `":{"` + inner + `":` + value + `}}`
		}
		if err := json.Unmarshal([]byte(object), &f); err != nil {
			return none, err
		}
	}
	return jsonform.API[Config](f)
}

// with returns a copy in which the named settings are as in other, given or not.
func (s settings) with(other settings, names []string) settings {
	merged := settings{}
	maps.Copy(merged, s)
	for _, name := range names {
		if value, given := other[name]; given {
			merged[name] = value
		} else {
			delete(merged, name)
		}
	}
	return merged
}

func (s settings) names() []string { return slices.Sorted(maps.Keys(s)) }

// differences names the settings that are not the same in both.
func (s settings) differences(other settings) []string {
	return slices.DeleteFunc(s.with(other, other.names()).names(), func(name string) bool { return s[name] == other[name] })
}

// show words a value for a person.
func (s settings) show(name string) string {
	if s[name] == "" {
		return "unset"
	}
	if slices.Contains(secrets, name) {
		return "a hidden value"
	}
	return strings.Trim(s[name], `"`)
}
