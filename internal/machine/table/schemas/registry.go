// Package schemas keeps the schemas of a namespace, by subject and version. Nothing here
// compiles a schema while a lock is held: a version never changes, and is compiled by whoever uses it.
package schemas

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/schema"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Registry holds a namespace's schemas. Its zero value has none, and only who has the store can change it. It is saved
// as it changes, under these keys:
//
//	namespace                    last id, default settings, mode
//	namespace  subject           last version, its own settings and mode
//	namespace  subject  version  version, id, digest, text, type, references
type Registry struct {
	subjects btree.Map[string, *subject]
	byID     map[int]versions
	byDigest map[string]versions
	lastID   int
	defaults api.SchemaConfig
	mode     registry.Mode
	validate Validator // nil if no subject validates
}

// subject may have no versions, and is then only a place for its settings.
type subject struct {
	name string
	// live is replaced and never written over, so it can be read once the lock is gone.
	live, deleted versions
	lastVersion   int
	configured    bool
	config        api.SchemaConfig
	mode          registry.Mode
	// suffixed says that its name is also read as [registry.TopicOf] does, which one from format 1 is not.
	suffixed bool
}

type version struct {
	registry.Version        // of which only Deleted changes
	digest           string // of the type, the normal form and the references
	// uses has the version of each reference.
	uses     versions
	usedBy   versions // under the lock
	compiled func() (registry.Compiled, error)
}

// versions are in the order of their subjects and numbers, except a version's uses.
type versions []*version

func compareVersions(a, b *version) int {
	return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.number(), b.number()))
}

func (v *version) number() int { return v.Version.Version }

func (vs versions) with(v *version) versions {
	i, _ := slices.BinarySearchFunc(vs, v, compareVersions)
	return slices.Insert(vs, i, v)
}

func (vs versions) without(v *version) versions {
	i, found := slices.BinarySearchFunc(vs, v, compareVersions)
	if !found {
		return vs
	}
	return slices.Delete(vs, i, i+1)
}

// find takes those of one subject, and returns nil if none has the number, which may be [api.Latest].
func (vs versions) find(number int) *version {
	if number == api.Latest && len(vs) > 0 {
		return vs[len(vs)-1]
	}
	if i, found := slices.BinarySearchFunc(vs, number, func(v *version, n int) int { return cmp.Compare(v.number(), n) }); found {
		return vs[i]
	}
	return nil
}

func (vs versions) numbers() (numbers []int) {
	for _, v := range vs {
		numbers = append(numbers, v.number())
	}
	return numbers
}

func (vs versions) describe() (list []registry.Version) {
	for _, v := range vs {
		list = append(list, v.Version)
	}
	return list
}

func (r *Registry) code(c *codec.Coder) {
	codec.Int(c, &r.lastID)
	CodeConfig(c, &r.defaults)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.String(c, &r.mode) })
}

func (s *subject) code(c *codec.Coder) {
	codec.Int(c, &s.lastVersion)
	codec.Bool(c, &s.configured)
	CodeConfig(c, &s.config)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.String(c, &s.mode)
		codec.Bool(c, &s.suffixed)
	})
}

func (v *version) code(c *codec.Coder) {
	codec.Int(c, &v.Version.Version)
	codec.Int(c, &v.ID)
	codec.String(c, &v.digest)
	codec.String(c, &v.Schema)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codeSource(c, &v.SchemaSource)
		codec.Bool(c, &v.Deleted)
	})
}

// codeSource lists what a source has beside its text. JSON, as the only type of format 1, is left out.
func codeSource(c *codec.Coder, source *api.SchemaSource) {
	stored := source.Type
	if stored == api.SchemaJSON {
		stored = ""
	}
	codec.String(c, &stored)
	if c.Reading() {
		source.Type = cmp.Or(stored, api.SchemaJSON)
	}
	codec.Slice(c, &source.References, func(c *codec.Coder, ref *api.SchemaReference) {
		codec.String(c, &ref.Name)
		codec.String(c, &ref.Subject)
		codec.Int(c, &ref.Version)
	})
}

// CodeConfig lists the settings of a subject or a registry.
func CodeConfig(c *codec.Coder, config *api.SchemaConfig) {
	codec.Nested(c, func(c *codec.Coder) {
		codec.String(c, &config.Compatibility)
		codec.Bool(c, &config.Validate)
		codec.Since(c, format.V2, func(c *codec.Coder) { codec.Bool(c, &config.Normalize) })
	})
	if registry.IsTransitive(config.Compatibility) {
		c.Needs(format.V2)
	}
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

// modeOf returns the mode in force for a subject.
func (r *Registry) modeOf(s *subject) registry.Mode {
	if r.mode == registry.ReadOnlyOverride {
		return r.mode
	}
	return cmp.Or(s.mode, r.mode, registry.ReadWrite)
}

// enter adds a version. It is compiled on first use, so that neither apply nor
// the start pays for that.
func (r *Registry) enter(s *subject, v *version) {
	v.Subject, v.compiled = s.name, sync.OnceValues(v.compile)
	if v.Deleted {
		s.deleted = s.deleted.with(v)
	} else if latest := s.live.find(api.Latest); latest == nil || latest.number() < v.number() {
		s.live = append(s.live, v) // past all that a reader has
	} else {
		s.live = slices.Clone(s.live).with(v)
	}
	if r.byID == nil {
		r.byID, r.byDigest = map[int]versions{}, map[string]versions{}
	}
	r.byID[v.ID], r.byDigest[v.digest] = r.byID[v.ID].with(v), r.byDigest[v.digest].with(v)
}

// link finds the versions that one refers to. It leaves out any that a repair has lost.
func (r *Registry) link(v *version) {
	for _, ref := range v.References {
		s := r.subject(ref.Subject)
		used := cmp.Or(s.live.find(ref.Version), s.deleted.find(ref.Version))
		v.uses = append(v.uses, used)
		if used != nil {
			used.usedBy = used.usedBy.with(v)
		}
	}
}

// dependencies returns all that it refers to, with the size of their texts.
func (v *version) dependencies() (dependencies []schema.Dependency, bytes int, _ error) {
	met := map[api.SchemaReference]bool{}
	var gather func(*version)
	gather = func(v *version) {
		for i, used := range v.uses {
			if ref := v.References[i]; used != nil && !met[ref] && len(met) <= registry.MaxDependencies {
				met[ref], bytes = true, bytes+len(used.Schema)
				gather(used)
				dependencies = append(dependencies, schema.Dependency{Name: ref.Name, Text: used.Schema})
			}
		}
	}
	gather(v)
	if len(met) > registry.MaxDependencies || bytes > registry.MaxDependencyBytes {
		return nil, 0, registry.ErrDependencies
	}
	return dependencies, bytes, nil
}

// footprint is the memory that compiling it takes.
func (v *version) footprint() int {
	_, bytes, _ := v.dependencies() // past their limits, nothing is compiled
	return registry.Footprint(len(v.Schema) + bytes)
}

func (v *version) compile() (registry.Compiled, error) {
	dependencies, _, err := v.dependencies()
	if err != nil {
		return nil, err
	}
	return registry.Compile(v.Type, v.Schema, dependencies)
}
