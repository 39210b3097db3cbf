package schemas

import (
	"errors"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// Validator checks the value of a message, with no lock held.
type Validator func(topic string, value []byte) error

// Validator returns nil if no subject validates. What it returns needs no lock.
func (r *Registry) Validator() Validator { return r.validate }

// cover has the subjects of one topic. It may have two: "orders" and "orders-value".
type cover struct {
	// validating has the versions of each that validates, and all those of both.
	validating, all []versions
}

// refresh makes the Validator anew, from a copy that no later change touches.
func (r *Registry) refresh() {
	covers := map[string]cover{}
	r.validate = nil
	for _, s := range r.subjects.Values() {
		for _, topic := range r.covered(s) {
			// A subject that does not validate still keeps those above it from its topics.
			c := covers[topic]
			c.all = append(c.all, s.live)
			if r.config(s).Validate {
				c.validating = append(c.validating, s.live)
				r.validate = func(topic string, value []byte) error { return nearest(covers, topic).check(value) }
			}
			covers[topic] = c
		}
	}
}

// covered returns the topics whose values a subject describes.
func (r *Registry) covered(s *subject) (topics []string) {
	if len(s.live) == 0 {
		return nil
	}
	// A topic that is itself named "api-key" or "net-value" has the subject "api-key-value" in Kafka.
	if !s.suffixed || len(r.subject(s.name+"-value").live) == 0 {
		topics = append(topics, s.name)
	}
	if topic, ofKeys := registry.TopicOf(s.name); s.suffixed && !ofKeys {
		topics = append(topics, topic)
	}
	return topics
}

// nearest returns the entry of a topic, or else of the closest one above it.
func nearest(covers map[string]cover, topic string) cover {
	for end := len(topic); end >= 0; end = strings.LastIndexByte(topic[:end], '/') {
		if c, ok := covers[topic[:end]]; ok {
			return c
		}
	}
	return cover{}
}

func (vs versions) withID(id int) *version {
	for _, v := range slices.Backward(vs) {
		if v.ID == id {
			return v
		}
	}
	return nil
}

// check holds a value to the version that its prefix names, and otherwise to the latest.
func (c cover) check(value []byte) error {
	id, rest, prefixed := registry.CutPrefix(value)
	for _, live := range c.validating {
		v := live.find(api.Latest)
		var err error
		switch {
		case !prefixed && v.Type != api.SchemaJSON:
			err = api.ErrSchemaViolation.Withf("the value does not start with a zero byte and a schema's id: write it with a serializer for %s that uses the registry", v.Type)
		case !prefixed:
			err = v.check(value)
		case live.withID(id) != nil:
			v = live.withID(id)
			err = v.check(rest)
		case v.Type == api.SchemaJSON && slices.ContainsFunc(c.all, func(other versions) bool { return other.withID(id) != nil }):
			err = v.check(rest)
		default:
			err = api.ErrSchemaViolation.Withf("the value's prefix names schema %d, which the subject does not have: register it there", id)
		}
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			return refusal.Withf("version %d of subject %q: %s", v.number(), v.Subject, refusal.Message)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (v *version) check(value []byte) error {
	compiled, err := v.compiled()
	if err != nil {
		return err
	}
	return compiled.Validate(value)
}
