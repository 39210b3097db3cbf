package declare

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// subjects has the versions of those that a plan has looked at, as they will be after its steps so far.
type subjects map[item][]registry.Version

func lowered(mode api.Compatibility) api.Compatibility {
	return api.Compatibility(strings.ToLower(string(mode)))
}

func resolveSchemaConfig(c api.SchemaConfig) api.SchemaConfig {
	c.Compatibility = cmp.Or(lowered(c.Compatibility), api.CompatibilityBackward)
	return c
}

func checkCompatibility(c api.SchemaConfig) error {
	if !slices.Contains(registry.Compatibilities, c.Compatibility) {
		return api.ErrInvalid.Withf("compatibility cannot be %.64q: use one of %s", c.Compatibility, registry.Compatibilities)
	}
	return nil
}

func subjectSettings(c api.SchemaConfig) settings { return settingsOf(jsonform.SubjectConfig(c)) }

// planSubjects leaves the versions until all subjects have their settings, since any may refer to any other.
func (p *planner) planSubjects(ctx context.Context) error {
	for _, s := range p.Lists.Schemas {
		if err := p.planSubject(ctx, s); err != nil {
			return Entry{s.Namespace, s.Name, s.Line}.blame(schemaKind, err)
		}
	}
	for _, s := range p.Lists.Schemas {
		r := p.registering[Entry{Namespace: s.Namespace, Name: s.Name}.item(schemaKind)]
		if r == nil {
			continue
		}
		if err := p.planVersions(ctx, r, api.Latest); err != nil {
			return err
		}
		if r.finish != nil {
			p.step(r.finish)
		}
	}
	return nil
}

func (p *planner) planSubject(ctx context.Context, s api.SchemaDefinition) error {
	entry := Entry{s.Namespace, s.Name, s.Line}
	it, space := entry.item(schemaKind), p.broker.Space(s.Namespace)
	if len(s.Versions) == 0 {
		return api.ErrInvalid.Withf("it has no schema: give schema, or a list of versions")
	}
	s.Compatibility = lowered(s.Compatibility)
	given := subjectSettings(s.SchemaConfig)
	said := given.with(settings{"versions": fingerprint(s.Versions)}, []string{"versions"})
	changed := p.say(it, said)
	known, err := p.versionsOf(ctx, it)
	current, settingsErr := space.SubjectSettings(ctx, s.Name)
	if err := cmp.Or(err, settingsErr); err != nil {
		return err
	}
	isNew := len(known) == 0
	if isNew && !p.creates(it, len(changed) > 0) {
		return nil
	}
	if inherited, planned := p.namespaces[cmp.Or(s.Namespace, api.DefaultNamespace)]; planned && !current.OwnConfig {
		current.SchemaConfig = inherited.Schemas
	}
	registers := isNew || slices.Contains(changed, "versions")
	changed = slices.DeleteFunc(changed, func(name string) bool { return name == listed || name == "versions" || (p.isFirst() && !isNew) })
	base := current.SchemaConfig
	if !current.OwnConfig && len(given) > 0 && len(changed) > 0 { // a flag that is left out is off
		base = api.SchemaConfig{Compatibility: base.Compatibility}
	}
	to, err := configOf[api.SchemaConfig, jsonform.SubjectConfig](subjectSettings(base).with(given, changed))
	to = resolveSchemaConfig(to)
	if err := cmp.Or(err, checkCompatibility(to)); err != nil {
		return err
	}

	configure := func(c api.SchemaConfig) func(context.Context) error {
		return func(ctx context.Context) error {
			return entry.blame(schemaKind, space.Schemas().SetConfig(ctx, s.Name, c))
		}
	}
	// The versions of a new subject are its history, which may be from under another mode.
	rule := to
	if isNew && len(s.Versions) > 1 {
		rule.Compatibility = api.CompatibilityNone
	}
	r := &registration{Entry: entry, mode: rule.Compatibility, isNew: isNew, imports: current.Mode == registry.Import}
	p.registering[it] = r
	if registers {
		r.versions = s.Versions
	}
	hasOwn := current.OwnConfig || len(given) > 0
	if rule != to && hasOwn {
		r.finish = configure(to)
	} else if rule != to {
		r.finish = func(ctx context.Context) error {
			return entry.blame(schemaKind, space.ResetSubjectSettings(ctx, s.Name))
		}
	}
	if (isNew && (hasOwn || rule != to)) || (!isNew && p.alters(it, subjectSettings(current.SchemaConfig), subjectSettings(to))) {
		p.step(configure(rule))
		return space.CheckSubject(ctx, s.Name)
	}
	return nil
}

// pruneSubject deletes first those that refer to it, if they are dropped too.
func (p *planner) pruneSubject(ctx context.Context, it item) error {
	if !p.held.Items[it].Dropped || p.judged[it] {
		return nil
	}
	p.judged[it] = true
	_, namespace, name := it.parts()
	space := p.broker.Space(namespace)
	versions, err := space.SubjectVersions(ctx, name)
	if prune, err := p.prunes(it, err); !prune {
		return err
	}
	referrers, err := space.SubjectReferrers(ctx, name)
	if err != nil {
		return err
	}
	for _, subject := range referrers {
		referrer := itemOf(schemaKind, namespace, subject)
		if err := p.pruneSubject(ctx, referrer); err != nil {
			return err
		}
		if !p.deleted[referrer] && referrer != it {
			p.warn("%s is no longer listed, and is kept because %s refers to it", it, referrer)
			return nil
		}
	}
	p.deletes(it)
	p.discards(it, settings{listed: "true"}, nil, fmt.Sprintf("deleting %s discards its versions (%d), which stored messages may name", it, len(versions)))
	p.step(func(ctx context.Context) error {
		_, err := space.Schemas().DeleteSubject(ctx, name)
		return it.blame(unless(api.ErrNotFound, err))
	})
	return space.CheckSubject(ctx, name)
}
