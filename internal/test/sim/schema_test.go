package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Values are JSON strings, and a schema is a limit on their length. These lie between the sizes.
var lengthLimits = []int{100, 300, 1000}

var subjectNames = []string{"a", "a", "a/abc", "x"}

// registry is the model of a namespace's schemas. Its subjects' lists are never changed in place.
type registry struct {
	subjects map[string]subject
	defaults api.SchemaConfig
	lastID   int
}

type subject struct {
	versions    []schemaVersion
	lastVersion int
	configured  bool
	config      api.SchemaConfig
}

type schemaVersion struct{ id, version, limit int }

func schemaText(limit int) string { return fmt.Sprintf(`{"type":"string","maxLength":%d}`, limit) }

func (r *registry) config(name string) api.SchemaConfig {
	config := r.defaults
	if sub := r.subjects[name]; sub.configured {
		config = sub.config
	}
	config.Compatibility = cmp.Or(config.Compatibility, r.defaults.Compatibility, api.CompatibilityBackward)
	return config
}

func (r *registry) set(name string, sub subject) {
	if r.subjects == nil {
		r.subjects = map[string]subject{}
	}
	r.subjects[name] = sub
}

// violates reports whether a value is too long for the nearest subject above its topic.
func (r *registry) violates(m *message) bool {
	parent, _, _ := strings.Cut(m.Topic, "/")
	for _, name := range []string{m.Topic, parent} {
		if versions := r.subjects[name].versions; len(versions) > 0 {
			return r.config(name).Validate && len(m.Value)-len(`""`) > versions[len(versions)-1].limit
		}
	}
	return false
}

func (sp *space) violated(batch []*message) bool {
	return slices.ContainsFunc(batch, sp.schemas.violates)
}

func (s *simulation) changeSchemas() {
	space, name := pick(s, s.spaces...), pick(s, subjectNames...)
	s.forgetResends()
	switch s.IntN(6) {
	case 0:
		s.deleteSchema(space, name)
	case 1, 2:
		s.configureSchemas(space, pick(s, name, ""))
	default:
		s.registerSchema(space, name, pick(s, lengthLimits...))
	}
}

func (s *simulation) registerSchema(space, name string, limit int) {
	s.logf("register the limit %d for %s", limit, name)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		got, err := b.Schemas().Register(ctx, name, schemaText(limit))
		if err != nil {
			return refusal(err)
		}
		return reply{numbers: []int64{int64(got.ID), int64(got.Version)}}
	}, func(w *world) reply {
		v, err := w.register(space, name, limit)
		if err != nil {
			return refusal(err)
		}
		return reply{numbers: []int64{int64(v.id), int64(v.version)}}
	})
}

func (w *world) register(space, name string, limit int) (schemaVersion, error) {
	r := &w.space(space).schemas
	sub, mode := r.subjects[name], r.config(name).Compatibility
	if i := slices.IndexFunc(sub.versions, func(v schemaVersion) bool { return v.limit == limit }); i >= 0 {
		return sub.versions[i], nil
	}
	if len(sub.versions) > 0 {
		allowing := api.CompatibilityForward
		if limit > sub.versions[len(sub.versions)-1].limit {
			allowing = api.CompatibilityBackward
		}
		if mode != allowing && mode != api.CompatibilityNone {
			return schemaVersion{}, api.ErrIncompatibleSchema
		}
	}
	w.promise()
	r = &w.ensureSpace(space).schemas
	r.lastID++
	sub.lastVersion++
	v := schemaVersion{r.lastID, sub.lastVersion, limit}
	sub.versions = append(slices.Clip(sub.versions), v)
	r.set(name, sub)
	return v, nil
}

func (s *simulation) configureSchemas(space, name string) {
	config := api.SchemaConfig{Validate: !s.oneIn(4)}
	config.Compatibility = pick(s, "", api.CompatibilityNone, api.CompatibilityBackward, api.CompatibilityForward, api.CompatibilityFull)
	s.logf("configure the subject %q: %+v", name, config)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		return refusal(b.Schemas().SetConfig(ctx, name, config))
	}, func(w *world) reply {
		w.promise()
		r := &w.ensureSpace(space).schemas
		if name == "" {
			r.defaults = config
			return reply{}
		}
		sub := r.subjects[name]
		sub.configured, sub.config = true, config
		r.set(name, sub)
		return reply{}
	})
}

// deleteSchema deletes a version, or with 0 the whole subject.
func (s *simulation) deleteSchema(space, name string) {
	version := s.IntN(3)
	s.logf("delete version %d of the subject %s", version, name)
	s.call(space, func(ctx context.Context, b api.Broker) reply {
		if version > 0 {
			return refusal(b.Schemas().DeleteVersion(ctx, name, version))
		}
		_, err := b.Schemas().DeleteSubject(ctx, name)
		return refusal(err)
	}, func(w *world) reply {
		r := &w.space(space).schemas
		sub, exists := r.subjects[name]
		rest := slices.DeleteFunc(slices.Clone(sub.versions), func(v schemaVersion) bool { return v.version == version })
		if !exists || (version > 0 && len(rest) == len(sub.versions)) {
			return refusal(api.ErrNotFound)
		}
		w.promise()
		sub.versions = rest
		r.set(name, sub)
		if version == 0 {
			delete(r.subjects, name)
		}
		return reply{}
	})
}

func (v *view) checkSchemas(r *registry) error {
	schemas := v.Schemas()
	for _, name := range append([]string{""}, subjectNames...) {
		if got, err := schemas.Config(v.ctx, name); err != nil || got != r.config(name) {
			return fmt.Errorf("subject %q has %+v, and the model %+v: %w", name, got, r.config(name), err)
		}
	}
	var got, want []api.Schema
	names, err := schemas.Subjects(v.ctx)
	for _, name := range names {
		versions, listErr := schemas.Versions(v.ctx, name)
		for _, version := range versions {
			found, getErr := schemas.Get(v.ctx, name, version)
			found, idErr := schemas.ByID(v.ctx, found.ID)
			got, err = append(got, found), cmp.Or(err, getErr, idErr)
		}
		err = cmp.Or(err, listErr)
	}
	for _, name := range slices.Sorted(maps.Keys(r.subjects)) {
		for _, kept := range r.subjects[name].versions {
			want = append(want, api.Schema{ID: kept.id, Subject: name, Version: kept.version, Schema: schemaText(kept.limit)})
		}
	}
	if err != nil || !slices.Equal(got, want) {
		return fmt.Errorf("the broker has the schemas %v, and the model %v: %w", got, want, err)
	}
	return nil
}
