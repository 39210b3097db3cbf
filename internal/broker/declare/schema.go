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
	"github.com/fanlog/fanlog/internal/rules/schema"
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

	steps := len(p.steps)
	configure := func(c api.SchemaConfig) {
		p.step(func(ctx context.Context) error {
			return entry.blame(schemaKind, space.Schemas().SetConfig(ctx, s.Name, c))
		})
	}
	// The versions of a new subject are its history, which may be from under another mode.
	rule := to
	if isNew && len(s.Versions) > 1 {
		rule.Compatibility = api.CompatibilityNone
	}
	hasOwn := current.OwnConfig || len(given) > 0
	if (isNew && (hasOwn || rule != to)) || (!isNew && p.alters(it, subjectSettings(current.SchemaConfig), subjectSettings(to))) {
		configure(rule)
	}
	for i := 0; registers && i < len(s.Versions); i++ {
		if err := p.planVersion(ctx, entry, s.Versions[i], rule.Compatibility, isNew); err != nil {
			return fmt.Errorf("item %d of its versions: %w", i+1, err)
		}
	}
	if rule != to && hasOwn {
		configure(to)
	} else if rule != to {
		p.step(func(ctx context.Context) error {
			return entry.blame(schemaKind, space.ResetSubjectSettings(ctx, s.Name))
		})
	}
	if len(p.steps) == steps {
		return nil
	}
	return space.CheckSubject(ctx, s.Name)
}

func (p *planner) planVersion(ctx context.Context, e Entry, source api.SchemaSource, mode api.Compatibility, isNew bool) error {
	it := e.item(schemaKind)
	source, known := registry.Tidy(source), p.subjects[it]
	next, identity, err := p.compile(ctx, e.Namespace, source)
	if err != nil {
		return err
	}
	var refusal error
	for i, v := range slices.Backward(known) {
		old, oldIdentity, err := p.compile(ctx, e.Namespace, v.SchemaSource)
		if err != nil || oldIdentity == identity {
			return err
		}
		if refusal != nil || (i < len(known)-1 && !registry.IsTransitive(mode)) {
			continue
		}
		if reasons := registry.Incompatibilities(mode, old, next); len(reasons) > 0 {
			refusal = api.ErrIncompatibleSchema.Withf("it is not %s compatible with version %d: %s", mode, v.Version, strings.Join(reasons, "; "))
		}
	}
	if refusal != nil {
		return refusal
	}
	number := 1
	if len(known) > 0 {
		number += known[len(known)-1].Version
	}
	p.subjects[it] = append(known, registry.Version{Version: number, SchemaSource: source})
	if !isNew {
		p.applied[it], p.Changes = append(p.applied[it], "versions"), append(p.Changes, fmt.Sprintf("%s gets a new version", it))
	}
	p.step(func(ctx context.Context) error {
		_, err := p.broker.Namespace(e.Namespace).Schemas().RegisterSource(ctx, e.Name, source)
		return e.blame(schemaKind, err)
	})
	return nil
}

func (p *planner) versionsOf(ctx context.Context, it item) ([]registry.Version, error) {
	if known, ok := p.subjects[it]; ok {
		return known, nil
	}
	_, namespace, name := it.parts()
	known, err := p.broker.Space(namespace).SubjectVersions(ctx, name)
	p.subjects[it] = known
	return known, unless(api.ErrNotFound, err)
}

// compile also returns what is the same for two sources that the registry takes for one.
func (p *planner) compile(ctx context.Context, namespace string, source api.SchemaSource) (_ registry.Compiled, identity string, _ error) {
	var dependencies []schema.Dependency
	references, err := p.follow(ctx, namespace, source.References, &dependencies, 0)
	if err := cmp.Or(registry.CheckReferences(source.References), err, ctx.Err()); err != nil {
		return nil, "", err
	}
	compiled, err := registry.Compile(source.Type, source.Schema, dependencies)
	if err != nil {
		return nil, "", err
	}
	return compiled, fmt.Sprint(source.Type, references, compiled.Normalized()), nil
}

// follow adds what references lead to, each after its own dependencies, and words them in one way.
func (p *planner) follow(ctx context.Context, namespace string, references []api.SchemaReference, found *[]schema.Dependency, depth int) (worded []string, _ error) {
	for _, ref := range references {
		known, err := p.versionsOf(ctx, Entry{Namespace: namespace, Name: ref.Subject}.item(schemaKind))
		i := slices.IndexFunc(known, func(v registry.Version) bool { return v.Version == ref.Version })
		if ref.Version == api.Latest {
			i = len(known) - 1
		}
		switch {
		case err != nil:
			return nil, err
		case i < 0:
			return nil, api.ErrInvalid.Withf("it refers to version %d of %.200q, which does not exist: list that subject before this one", ref.Version, ref.Subject)
		case max(depth, len(*found)) > registry.MaxDependencies:
			return nil, registry.ErrDependencies
		}
		worded = append(worded, fmt.Sprintf("%q %q %d", ref.Name, ref.Subject, known[i].Version))
		dependency := schema.Dependency{Name: ref.Name, Text: known[i].Schema}
		if slices.Contains(*found, dependency) {
			continue
		}
		if _, err := p.follow(ctx, namespace, known[i].References, found, depth+1); err != nil {
			return nil, err
		}
		*found = append(*found, dependency)
	}
	slices.Sort(worded)
	return worded, nil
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
