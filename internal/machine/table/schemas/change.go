package schemas

import (
	"cmp"
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Editor changes the registry of one namespace.
type Editor struct {
	*Registry
	Store     *table.Store
	Namespace record.LogID
}

func (e Editor) key() state.Key { return state.Schemas.Key().Uint64(uint64(e.Namespace)) }

func (e Editor) versionKey(v *version) state.Key {
	return e.key().Text(v.Subject).Uint64(uint64(v.number()))
}

// edit saves the registry's own record and that of one subject, unless that is nil.
func (e Editor) edit(changed *subject, edit func()) {
	e.Store.EditCatalog(func() {
		if changed != nil {
			e.subjects.Set(changed.name, changed)
		}
		edit()
		e.refresh()
	})
	e.Store.Save(e.key(), e.code)
	if changed != nil {
		e.Store.Save(e.key().Text(changed.name), changed.code)
	}
}

// Delete removes one version, or the whole of a subject with its settings, and returns the versions' numbers.
func (e Editor) Delete(name string, number int, whole bool, how registry.Deletion) ([]int, error) {
	s, ok := e.subjects.Get(name)
	if !ok {
		return nil, noSubject(name)
	}
	chosen, err := s.toDelete(number, whole, how)
	if err := cmp.Or(e.MayChange(name), err, checkUnused(chosen, whole, how)); err != nil {
		return nil, err
	}
	isChosen := func(v *version) bool { return whole || v == chosen[0] }
	e.edit(nil, func() {
		s.live = slices.DeleteFunc(slices.Clone(s.live), isChosen)
		if how != registry.Soft {
			s.deleted = slices.DeleteFunc(s.deleted, isChosen)
		}
		for _, v := range chosen {
			if how == registry.Soft {
				v.Deleted, s.deleted = true, s.deleted.with(v)
				e.Store.Save(e.versionKey(v), v.code)
			} else {
				e.forget(v)
			}
		}
		switch {
		case whole && how == registry.Soft:
			s.configured, s.config, s.mode = false, api.SchemaConfig{}, ""
			e.Store.Save(e.key().Text(name), s.code)
		case whole:
			e.subjects.Delete(name)
			e.Store.Delete(e.key().Text(name))
		}
	})
	return chosen.numbers(), nil
}

// toDelete returns the versions that a deletion is for.
func (s *subject) toDelete(number int, whole bool, how registry.Deletion) (versions, error) {
	refusal := func(code registry.Code, text string) (versions, error) {
		return nil, code.For(api.ErrNotFound.Withf("subject %q: %s", s.name, text))
	}
	switch {
	case whole && how == registry.Outright:
		return slices.Clone(s.shown(true)), nil
	case len(s.live)+len(s.deleted) == 0:
		return nil, noSubject(s.name)
	case whole && how == registry.Soft && len(s.live) == 0:
		return refusal(registry.SubjectSoftDeleted, "it has been deleted: set permanent=true to remove it")
	case whole && how == registry.Permanent && len(s.live) > 0:
		return refusal(registry.SubjectNotSoftDeleted, "it has not been deleted: do that before deleting it permanently")
	case whole:
		return slices.Clone(s.shown(how == registry.Permanent)), nil
	}
	v, err := s.version(number, number != api.Latest || how == registry.Permanent)
	switch {
	case err != nil:
		return nil, err
	case how == registry.Soft && v.Deleted:
		return refusal(registry.VersionSoftDeleted, "that version has been deleted: set permanent=true to remove it")
	case how == registry.Permanent && !v.Deleted:
		return refusal(registry.VersionNotSoftDeleted, "that version has not been deleted: do that before deleting it permanently")
	}
	return versions{v}, nil
}

// checkUnused sees to it that a version outlasts those that refer to it.
func checkUnused(chosen versions, whole bool, how registry.Deletion) error {
	for _, v := range chosen {
		for _, user := range v.usedBy {
			if (whole && user.Subject == v.Subject) || (user.Deleted && how == registry.Soft) {
				continue
			}
			return registry.Referenced.For(api.ErrNotEmpty.Withf("schema %d refers to version %d of subject %q: delete that first, in the same way", user.ID, v.number(), v.Subject))
		}
	}
	return nil
}

func (e Editor) forget(v *version) {
	for _, used := range v.uses {
		if used != nil {
			used.usedBy = used.usedBy.without(v)
		}
	}
	forgetIn(e.byID, v.ID, v)
	forgetIn(e.byDigest, v.digest, v)
	e.Store.Delete(e.versionKey(v))
}

func forgetIn[K comparable](index map[K]versions, key K, v *version) {
	index[key] = index[key].without(v)
	if len(index[key]) == 0 {
		delete(index, key)
	}
}

// Configure sets a subject's settings; without a name, the namespace's. Unless they are to be its
// own, it has the defaults again.
func (e Editor) Configure(name string, config api.SchemaConfig, own bool) {
	if name == "" {
		e.edit(nil, func() { e.defaults = config })
		return
	}
	s := e.subject(name)
	e.edit(s, func() { s.configured, s.config = own, config })
}

// SetMode sets a subject's; without a name, the namespace's. The empty one is the default.
func (e Editor) SetMode(name string, mode registry.Mode) {
	if name == "" {
		e.edit(nil, func() { e.mode = mode })
		return
	}
	s := e.subject(name)
	e.edit(s, func() { s.mode = mode })
}

// SkipIDs leaves so many ids unused.
func (e Editor) SkipIDs(count int) {
	e.lastID += count
	e.Store.Save(e.key(), e.code)
}

// Outnumbers reports whether the subjects and their versions are more than so many.
func (r *Registry) Outnumbers(most int) bool {
	r.subjects.Scan(func(_ string, s *subject) bool {
		most -= 1 + len(s.live) + len(s.deleted)
		return most >= 0
	})
	return most < 0
}

// DropSome deletes so many versions and subjects, whatever refers to them. It is a step towards [Editor.Drop].
func (e Editor) DropSome(count int) {
	e.edit(nil, func() {
		for _, s, ok := e.subjects.Max(); ok && count > 0; _, s, ok = e.subjects.Max() {
			for _, list := range []*versions{&s.live, &s.deleted} {
				for ; count > 0 && len(*list) > 0; count-- {
					e.forget((*list)[len(*list)-1])
					*list = slices.Clip((*list)[:len(*list)-1])
				}
			}
			if len(s.live)+len(s.deleted) == 0 {
				e.subjects.Delete(s.name)
				e.Store.Delete(e.key().Text(s.name))
				count--
			}
		}
	})
}

// Drop deletes all that is saved of the registry.
func (e Editor) Drop() {
	for key := range e.Store.Scan(e.key(), e.key()) {
		e.Store.Delete(key)
	}
}

// Record is one of those that a registry is saved as. Its key leaves out the namespace.
type Record struct{ key, value []byte }

// Code lists its fields.
func (r *Record) Code(c *codec.Coder) {
	codec.Bytes(c, &r.key)
	codec.Bytes(c, &r.value)
}

// Records returns all of the registry.
func (e Editor) Records() (all []Record) {
	for key, value := range e.Store.Scan(e.key(), e.key()) {
		all = append(all, Record{slices.Clone(key[len(e.key()):]), slices.Clone(value)})
	}
	return all
}

// Replace makes the registry a copy of another, with the same ids.
func (e Editor) Replace(all []Record) {
	e.Drop()
	for _, r := range all {
		e.Store.Put(slices.Concat(e.key(), r.key), slices.Clone(r.value))
	}
	var copied Registry
	load(e.Store, e.key(), map[record.LogID]*Registry{e.Namespace: &copied})
	e.Store.EditCatalog(func() { *e.Registry = copied })
}

// Load fills the empty registries of all namespaces.
func Load(store *table.Store, registries map[record.LogID]*Registry) {
	load(store, state.Schemas.Key(), registries)
}

func load(store *table.Store, prefix state.Key, registries map[record.LogID]*Registry) {
	for key, value := range store.Scan(prefix, prefix) {
		r := registries[record.LogID(table.KeyNumber(key))]
		if r == nil {
			store.Reject(key, errors.New("it belongs to no namespace"))
			return
		}
		name, rest, ofSubject := state.CutText(key[1+8:])
		switch s := r.subject(name); {
		case !ofSubject:
			store.Decode(key, value, r.code)
		case len(rest) == 0:
			store.Decode(key, value, s.code)
			r.subjects.Set(name, s)
		default:
			v := &version{}
			store.Decode(key, value, v.code)
			r.enter(s, v)
		}
	}
	for _, r := range registries {
		for _, s := range r.subjects.Values() {
			for _, v := range s.shown(true) {
				r.link(v)
			}
		}
		r.refresh()
	}
}
