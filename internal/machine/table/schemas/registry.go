// Package schemas keeps the schemas of a namespace, by subject and version.
package schemas

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// Registry holds a namespace's schemas. Its zero value has none, and only who has the store can change it. It is saved
// as it changes, under these keys:
//
//	namespace                    last id, default settings
//	namespace  subject           last version, its own settings
//	namespace  subject  version  version, id, digest, text
type Registry struct {
	subjects btree.Map[string, *subject]
	byID     map[int]*version
	lastID   int
	defaults api.SchemaConfig
	validate Validator // nil if no subject validates
}

// subject may have no versions, and is then only a place for its settings.
type subject struct {
	name        string
	versions    []*version // ascending
	lastVersion int
	configured  bool
	config      api.SchemaConfig
}

// version never changes.
type version struct {
	api.Schema
	digest   string // of the canonical text
	compiled func() (*schema.Schema, error)
}

func (r *Registry) code(c *codec.Coder) {
	codec.Int(c, &r.lastID)
	CodeConfig(c, &r.defaults)
}

func (s *subject) code(c *codec.Coder) {
	codec.Int(c, &s.lastVersion)
	codec.Bool(c, &s.configured)
	CodeConfig(c, &s.config)
}

func (v *version) code(c *codec.Coder) {
	codec.Int(c, &v.Version)
	codec.Int(c, &v.ID)
	codec.String(c, &v.digest)
	codec.String(c, &v.Schema.Schema)
}

// CodeConfig lists the settings of a subject or a registry.
func CodeConfig(c *codec.Coder, config *api.SchemaConfig) {
	codec.Nested(c, func(c *codec.Coder) {
		codec.String(c, &config.Compatibility)
		codec.Bool(c, &config.Validate)
	})
}

// subject returns the one of that name, or else an empty one that is not entered.
func (r *Registry) subject(name string) *subject {
	if s, ok := r.subjects.Get(name); ok {
		return s
	}
	return &subject{name: name}
}

// config returns the settings in force for a subject.
func (r *Registry) config(s *subject) api.SchemaConfig {
	config := r.defaults
	if s.configured {
		config = s.config
	}
	config.Compatibility = cmp.Or(config.Compatibility, r.defaults.Compatibility, api.CompatibilityBackward)
	return config
}

// enter adds a version. It is compiled on first use, so that neither apply nor
// the start pays for that.
func (r *Registry) enter(s *subject, v *version) {
	v.Subject = s.name
	v.compiled = sync.OnceValues(func() (*schema.Schema, error) { return schema.Compile(v.Schema.Schema) })
	s.versions = append(s.versions, v)
	if r.byID == nil {
		r.byID = map[int]*version{}
	}
	r.byID[v.ID] = v
}

// latest returns nil if the subject has no versions.
func (s *subject) latest() *version {
	if len(s.versions) == 0 {
		return nil
	}
	return s.versions[len(s.versions)-1]
}

func (s *subject) version(number int) (*version, error) {
	if len(s.versions) == 0 {
		return nil, noSubject(s.name)
	}
	if number == api.Latest {
		return s.latest(), nil
	}
	if i := slices.IndexFunc(s.versions, func(v *version) bool { return v.Version == number }); i >= 0 {
		return s.versions[i], nil
	}
	return nil, api.ErrNotFound.Withf("subject %q has no version %d: its latest is %d", s.name, number, s.latest().Version)
}

func noSubject(name string) error {
	return api.ErrNotFound.Withf("subject %.256q has no schema: register one, or check the name and the namespace", name)
}

func versionNumbers(versions []*version) (numbers []int) {
	for _, v := range versions {
		numbers = append(numbers, v.Version)
	}
	return numbers
}

// Get returns a subject's version, which may be [api.Latest].
func (r *Registry) Get(name string, number int) (api.Schema, error) {
	v, err := r.subject(name).version(number)
	if err != nil {
		return api.Schema{}, err
	}
	return v.Schema, nil
}

// ByID returns the schema with that id.
func (r *Registry) ByID(id int) (api.Schema, error) {
	if v := r.byID[id]; v != nil {
		return v.Schema, nil
	}
	return api.Schema{}, api.ErrNotFound.Withf("no schema has the id %d: check the id and the namespace", id)
}

// Subjects names those that have a version.
func (r *Registry) Subjects() (names []string) {
	for name, s := range r.subjects.Scan {
		if len(s.versions) > 0 {
			names = append(names, name)
		}
	}
	return names
}

// Versions numbers those of a subject.
func (r *Registry) Versions(name string) ([]int, error) {
	if numbers := versionNumbers(r.subject(name).versions); numbers != nil {
		return numbers, nil
	}
	return nil, noSubject(name)
}

// Config returns the settings in force for a subject.
func (r *Registry) Config(name string) api.SchemaConfig { return r.config(r.subject(name)) }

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
