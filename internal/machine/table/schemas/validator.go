package schemas

import (
	"errors"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Validator checks the value of a message, with no lock held.
type Validator func(topic string, value []byte) error

// refresh makes the Validator anew, from a copy that no later change touches.
func (r *Registry) refresh() {
	// A subject that does not validate has nil, since it still covers its topics.
	covering := map[string]*version{}
	r.validate = nil
	for _, s := range r.subjects.Values() {
		if latest := s.latest(); latest != nil && r.config(s).Validate {
			covering[s.name] = latest
			r.validate = func(topic string, value []byte) error { return nearest(covering, topic).check(value) }
		} else if latest != nil {
			covering[s.name] = nil
		}
	}
}

// nearest returns the entry of a topic, or else of the closest one above it.
func nearest(covering map[string]*version, topic string) *version {
	for end := len(topic); end >= 0; end = strings.LastIndexByte(topic[:end], '/') {
		if v, ok := covering[topic[:end]]; ok {
			return v
		}
	}
	return nil
}

// check validates a value. A nil version accepts any.
func (v *version) check(value []byte) error {
	if v == nil {
		return nil
	}
	compiled, err := v.compiled()
	if err == nil {
		err = compiled.Validate(value)
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Withf("version %d of subject %q: %s", v.Version, v.Subject, refusal.Message)
	}
	return err
}

// Validator returns nil if no subject validates. What it returns needs no lock.
func (r *Registry) Validator() Validator { return r.validate }
