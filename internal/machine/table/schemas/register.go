package schemas

import (
	"cmp"
	"math"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// Registration is a new version, with what it was judged against.
type Registration struct {
	subject, digest string
	source          api.SchemaSource
	follows         int
	compatibility   api.Compatibility
	// usedIDs has the id of each reference.
	usedIDs []int
	// These are a [registry.Submission]'s.
	confluent, skips bool
	id, version      int
}

// Code lists its fields.
func (n *Registration) Code(c *codec.Coder) {
	codec.String(c, &n.subject)
	codec.String(c, &n.source.Schema)
	codec.String(c, &n.digest)
	codec.Int(c, &n.follows)
	codec.String(c, &n.compatibility)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codeSource(c, &n.source)
		codec.Slice(c, &n.usedIDs, codec.Int)
		codec.Bool(c, &n.confluent)
		codec.Int(c, &n.id)
		codec.Int(c, &n.version)
		codec.Bool(c, &n.skips)
	})
}

// Holds reports whether a registration's subject and references are still as they were judged against.
func (r *Registry) Holds(n *Registration) bool {
	for i, ref := range n.source.References {
		if i >= len(n.usedIDs) || r.subject(ref.Subject).live.find(ref.Version).id() != n.usedIDs[i] {
			return false
		}
	}
	s := r.subject(n.subject)
	return s.live.find(api.Latest).id() == n.follows && r.config(s).Compatibility == n.compatibility
}

// maxVersions bounds those of one subject, with the deleted ones.
const maxVersions = 10_000

func notPermitted(format string, args ...any) error {
	return registry.NotPermitted.For(api.ErrInvalid.Withf(format, args...))
}

// MayChange refuses a subject, or for "" a registry, that is read-only.
func (r *Registry) MayChange(name string) error {
	if mode := r.modeOf(r.subject(name)); mode == registry.ReadOnly || mode == registry.ReadOnlyOverride {
		return notPermitted("subject %q is in the mode %s: set it to READWRITE with PUT /mode", name, mode)
	}
	return nil
}

// Admit returns why a registration that holds cannot be made.
func (r *Registry) Admit(n *Registration) error {
	if err := r.MayChange(n.subject); err != nil {
		return err
	}
	s := r.subject(n.subject)
	follows := n.version == 0 || n.version == s.lastVersion+1 || (n.skips && n.version > s.lastVersion)
	switch imports := r.modeOf(s) == registry.Import; {
	case imports && n.id == 0:
		return notPermitted("subject %q is in the mode IMPORT: give the schema's id, or set the mode to READWRITE", s.name)
	case !imports && (n.id != 0 || !follows):
		return notPermitted("subject %q is not in the mode IMPORT: leave out the id and the version", s.name)
	case len(r.byID[n.id]) > 0 && r.byID[n.id][0].digest != n.digest:
		return notPermitted("another schema has the id %d: choose one that is free", n.id)
	case s.live.find(n.version) != nil || s.deleted.find(n.version) != nil:
		return notPermitted("subject %q already has a version %d: choose one that is free", s.name, n.version)
	case n.confluent && len(s.live)+len(s.deleted) >= maxVersions:
		return api.ErrTooLarge.Withf("subject %q has %d versions, which is the limit: delete some permanently", s.name, maxVersions)
	case n.id == 0 && r.lastID >= math.MaxInt32:
		return api.ErrTooLarge.Withf("the schemas' ids have reached the limit of %d: use another namespace", math.MaxInt32)
	}
	return nil
}

// Register adds a version, in the format that is active.
func (e Editor) Register(n *Registration, active format.Version) api.Schema {
	s, v := e.subject(n.subject), &version{digest: n.digest}
	v.SchemaSource, v.ID, v.Version.Version = n.source, n.id, cmp.Or(n.version, s.lastVersion+1)
	if same := e.byDigest[n.digest]; v.ID == 0 && n.confluent && len(same) > 0 {
		v.ID = same[0].ID
	}
	v.ID = cmp.Or(v.ID, e.lastID+1)
	e.edit(s, func() {
		if topic, _ := registry.TopicOf(s.name); topic != s.name && s.lastVersion == 0 {
			s.suffixed = active >= format.V2
		}
		e.lastID, s.lastVersion = max(e.lastID, v.ID), max(s.lastVersion, v.number())
		e.enter(s, v)
		e.link(v)
	})
	e.Store.Save(e.versionKey(v), v.code)
	return v.Plain()
}
