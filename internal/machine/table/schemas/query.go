package schemas

import (
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

func noSubject(name string) error {
	return registry.NoSubject.For(api.ErrNotFound.Withf("subject %.256q has no schema: register one, or check the name and the namespace", name))
}

func noSchema(id int) error {
	return registry.NoSchema.For(api.ErrNotFound.Withf("no schema has the id %d: check the id and the namespace", id))
}

// shown returns a subject's versions, with or without the deleted ones.
func (s *subject) shown(deleted bool) versions {
	if !deleted || len(s.deleted) == 0 {
		return s.live
	}
	return slices.SortedFunc(slices.Values(slices.Concat(s.live, s.deleted)), compareVersions)
}

func (s *subject) version(number int, deleted bool) (*version, error) {
	shown := s.shown(deleted)
	if len(shown) == 0 {
		return nil, noSubject(s.name)
	}
	if v := shown.find(number); v != nil {
		return v, nil
	}
	return nil, registry.NoVersion.For(api.ErrNotFound.Withf("subject %q has no version %d: its latest is %d", s.name, number, shown.find(api.Latest).number()))
}

// Get returns a subject's version, which may be [api.Latest].
func (r *Registry) Get(name string, number int, deleted bool) (registry.Version, error) {
	v, err := r.subject(name).version(number, deleted)
	if err != nil {
		return registry.Version{}, err
	}
	return v.Version, nil
}

// Versions returns those of a subject.
func (r *Registry) Versions(name string, deleted bool) ([]registry.Version, error) {
	if shown := r.subject(name).shown(deleted); len(shown) > 0 {
		return shown.describe(), nil
	}
	return nil, noSubject(name)
}

// WithID returns the versions that have an id, deleted or not.
func (r *Registry) WithID(id int) ([]registry.Version, error) {
	if found := r.byID[id]; len(found) > 0 {
		return found.describe(), nil
	}
	return nil, noSchema(id)
}

// Compiler returns what compiles the schema with an id, which needs no lock, and the memory that it takes.
func (r *Registry) Compiler(id int) (compile func() (registry.Compiled, error), footprint int, _ error) {
	if found := r.byID[id]; len(found) > 0 {
		return found[0].compile, found[0].footprint(), nil
	}
	return nil, 0, noSchema(id)
}

// Subjects names those that have a version.
func (r *Registry) Subjects(deleted bool) (names []string) {
	for name, s := range r.subjects.Scan {
		if len(s.live) > 0 || (deleted && len(s.deleted) > 0) {
			names = append(names, name)
		}
	}
	return names
}

// Referrers returns the versions that refer to one.
func (r *Registry) Referrers(name string, number int) ([]registry.Version, error) {
	v, err := r.subject(name).version(number, true)
	if err != nil {
		return nil, err
	}
	return v.usedBy.describe(), nil
}

// Topic returns the one that a subject is for, or would be once it is registered.
func (r *Registry) Topic(name string) string {
	if s := r.subject(name); s.suffixed || s.lastVersion == 0 {
		topic, _ := registry.TopicOf(name)
		return topic
	}
	return name
}

// maxDependents bounds the search of [Registry.Dependents].
const maxDependents = 4096

// Dependents names the topics whose schemas need a version, directly or not.
func (r *Registry) Dependents(name string, number int) (topics []string) {
	first, err := r.subject(name).version(number, true)
	if err != nil {
		return nil
	}
	met := map[*version]bool{}
	for pending := (versions{first}); len(pending) > 0; pending = pending[1:] {
		users := pending[0].usedBy
		for _, v := range users[:min(len(users), maxDependents-len(met))] {
			if !met[v] {
				met[v], pending, topics = true, append(pending, v), append(topics, r.Topic(v.Subject))
			}
		}
	}
	return topics
}

// Has reports whether a subject has a version that is not deleted.
func (r *Registry) Has(name string) bool { return len(r.subject(name).live) > 0 }

// LastVersion returns the highest number that a subject has given out, or zero.
func (r *Registry) LastVersion(name string) int { return r.subject(name).lastVersion }

// Settings returns a subject's; for "", the registry's.
func (r *Registry) Settings(name string) registry.Settings {
	s := r.subject(name)
	return registry.Settings{SchemaConfig: r.config(s), Mode: r.modeOf(s), OwnConfig: s.configured, OwnMode: s.mode != ""}
}
