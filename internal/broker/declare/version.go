package declare

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// registration is the versions that a listed subject is to have.
type registration struct {
	Entry
	versions []api.VersionDefinition
	mode     api.Compatibility
	// isNew is for a subject that has no versions yet, and imports for one in the mode [registry.Import].
	isNew, imports bool
	// planned counts the versions that have been dealt with, and busy says that the next is being.
	planned int
	busy    bool
	// finish, unless it is nil, is the step that follows them.
	finish func(context.Context) error
}

// planVersions plans a subject's versions until it has the one of that number, or for [api.Latest] all.
// Each comes after those that it refers to.
func (p *planner) planVersions(ctx context.Context, r *registration, number int) error {
	if r == nil || r.busy {
		return nil
	}
	r.busy = true
	defer func() { r.busy = false }()
	isWanted := func(v registry.Version) bool { return v.Version == number }
	for ; r.planned < len(r.versions) && !slices.ContainsFunc(p.subjects[r.item(schemaKind)], isWanted); r.planned++ {
		v := r.versions[r.planned]
		for _, ref := range v.References {
			if err := p.planVersions(ctx, p.registering[Entry{Namespace: r.Namespace, Name: ref.Subject}.item(schemaKind)], ref.Version); err != nil {
				return err
			}
		}
		if err := p.planVersion(ctx, r, v); err != nil {
			return r.blame(schemaKind, fmt.Errorf("item %d of its versions: %w", r.planned+1, err))
		}
	}
	return nil
}

func (p *planner) planVersion(ctx context.Context, r *registration, defined api.VersionDefinition) error {
	defined.SchemaSource = registry.Tidy(defined.SchemaSource)
	it, space := r.item(schemaKind), p.broker.Space(r.Namespace)
	known := p.subjects[it]
	next, identity, err := p.compile(ctx, r.Namespace, defined.SchemaSource)
	if err != nil {
		return err
	}
	var refusal error
	for i, v := range slices.Backward(known) {
		old, oldIdentity, err := p.compile(ctx, r.Namespace, v.SchemaSource)
		if oldIdentity == identity && cmp.Or(defined.Version, v.Version) != v.Version {
			return api.ErrInvalid.Withf("the subject has it as version %d, and not %d: correct its number, and the references to it", v.Version, defined.Version)
		}
		if err != nil || oldIdentity == identity {
			return err
		}
		if refusal != nil || (i < len(known)-1 && !registry.IsTransitive(r.mode)) {
			continue
		}
		if reasons := registry.Incompatibilities(r.mode, old, next); len(reasons) > 0 {
			refusal = api.ErrIncompatibleSchema.Withf("it is not %s compatible with version %d: %s", r.mode, v.Version, strings.Join(reasons, "; "))
		}
	}
	last, err := space.LastSubjectVersion(ctx, r.Name)
	if err := cmp.Or(refusal, err, space.CheckSubject(ctx, r.Name)); err != nil {
		return err
	}
	if len(known) > 0 {
		last = max(last, known[len(known)-1].Version)
	}
	number := cmp.Or(defined.Version, last+1)
	switch {
	case r.imports:
		return api.ErrInvalid.Withf("the subject is in the mode IMPORT, which needs ids: set it to READWRITE with PUT /mode")
	case number <= last || number > math.MaxInt32:
		return api.ErrInvalid.Withf("it cannot be version %d: give a number from %d to %d, or none", number, last+1, math.MaxInt32)
	}
	p.subjects[it] = append(known, registry.Version{Version: number, SchemaSource: defined.SchemaSource})
	if !r.isNew {
		p.applied[it], p.Changes = append(p.applied[it], "versions"), append(p.Changes, fmt.Sprintf("%s gets a new version", it))
	}
	p.step(func(ctx context.Context) error {
		return r.blame(schemaKind, space.RegisterVersion(ctx, r.Name, defined))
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
			return nil, api.ErrInvalid.Withf("it refers to version %d of %.200q, which does not exist: list it, or correct the reference", ref.Version, ref.Subject)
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
