package schemas

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/record"
	"github.com/fanlog/fanlog/internal/storage/state"
)

// Registration is a new version, with what it was judged against.
type Registration struct {
	subject, text, digest string
	follows               int
	mode                  api.Compatibility
}

// Code lists its fields.
func (n *Registration) Code(c *codec.Coder) {
	codec.String(c, &n.subject)
	codec.String(c, &n.text)
	codec.String(c, &n.digest)
	codec.Int(c, &n.follows)
	codec.String(c, &n.mode)
}

// Holds reports whether a registration's subject is still as it was judged against.
func (r *Registry) Holds(n *Registration) bool {
	s := r.subject(n.subject)
	return s.latest().id() == n.follows && r.config(s).Compatibility == n.mode
}

// Editor changes the registry of one namespace.
type Editor struct {
	*Registry
	Store     *table.Store
	Namespace record.LogID
}

func (e Editor) key() state.Key { return state.Schemas.Key().Uint64(uint64(e.Namespace)) }

func (e Editor) versionKey(v *version) state.Key {
	return e.key().Text(v.Subject).Uint64(uint64(v.Version))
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

// Register adds a version.
func (e Editor) Register(n *Registration) api.Schema {
	s, v := e.subject(n.subject), &version{digest: n.digest}
	e.edit(s, func() {
		e.lastID++
		s.lastVersion++
		v.Schema = api.Schema{ID: e.lastID, Version: s.lastVersion, Schema: n.text}
		e.enter(s, v)
	})
	e.Store.Save(e.versionKey(v), v.code)
	return v.Schema
}

// Delete removes one version, or the whole of a subject, and returns the versions' numbers.
func (e Editor) Delete(name string, number int, whole bool) ([]int, error) {
	s, ok := e.subjects.Get(name)
	if !ok {
		return nil, noSubject(name)
	}
	deleted := slices.Clone(s.versions)
	if !whole {
		v, err := s.version(number)
		if err != nil {
			return nil, err
		}
		deleted = []*version{v}
	}
	e.edit(nil, func() {
		for _, v := range deleted {
			delete(e.byID, v.ID)
			e.Store.Delete(e.versionKey(v))
		}
		s.versions = slices.DeleteFunc(s.versions, func(v *version) bool { return e.byID[v.ID] == nil })
		if whole {
			e.subjects.Delete(name)
			e.Store.Delete(e.key().Text(name))
		}
	})
	return versionNumbers(deleted), nil
}

// Configure sets a subject's settings; without a name, the namespace's.
func (e Editor) Configure(name string, config api.SchemaConfig) {
	if name == "" {
		e.edit(nil, func() { e.defaults = config })
		return
	}
	s := e.subject(name)
	e.edit(s, func() { s.configured, s.config = true, config })
}

// SkipIDs leaves so many ids unused.
func (e Editor) SkipIDs(count int) {
	e.lastID += count
	e.Store.Save(e.key(), e.code)
}

// Drop deletes all that is saved of the registry.
func (e Editor) Drop() {
	for key := range e.Store.Scan(e.key(), e.key()) {
		e.Store.Delete(key)
	}
}

// Load fills the empty registries of all namespaces.
func Load(store *table.Store, registries map[record.LogID]*Registry) {
	for key, value := range store.Scan(state.Schemas.Key(), state.Schemas.Key()) {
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
		r.refresh()
	}
}
