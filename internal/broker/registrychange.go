package broker

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/machine"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/route"
)

func (r Registry) checkSubject(name string) error {
	return registry.BadSubject.For(cmp.Or(r.g.n.b.checkName("subject", name), route.CheckTopic(name, r.g.n.b.options.Limits)))
}

func (r Registry) mayChange(ctx context.Context, subject string) error {
	return cmp.Or(r.judge(ctx, subject, r.g.MayManageTopic), r.checkSubject(subject))
}

// mayConfigure takes "" for the settings of all subjects.
func (r Registry) mayConfigure(ctx context.Context, subject string) error {
	if subject == "" {
		return r.g.who.Administer("change the settings of all schemas")
	}
	return r.mayChange(ctx, subject)
}

// place looks a schema up beside its subject's versions, and compiles it.
func (r Registry) place(ctx context.Context, subject string, submission registry.Submission) (*schemas.Candidate, error) {
	if err := cmp.Or(r.maySee(ctx, subject), r.checkSubject(subject), registry.CheckReferences(submission.References)); err != nil {
		return nil, err
	}
	for _, ref := range submission.References {
		if err := r.mayRead(ctx, ref.Subject, ref.Version); err != nil {
			return nil, err
		}
	}
	submission.SchemaSource = registry.Tidy(submission.SchemaSource)
	c, err := fromRegistry(ctx, r, func(s *schemas.Registry) (*schemas.Candidate, error) { return s.Place(subject, submission) })
	if err != nil {
		return nil, err
	}
	if err := budget.From(ctx).Need(ctx, c.Footprint()); err != nil {
		return nil, err
	}
	return c, c.Compile()
}

// compare tells why a schema could not follow a version, which it has to compile.
func compare(ctx context.Context, c *schemas.Candidate, version int) ([]string, error) {
	request := budget.From(ctx)
	defer request.ResetTo(request.Charged())
	if err := request.Need(ctx, c.FootprintOf(version)); err != nil {
		return nil, err
	}
	return c.Incompatibilities(version)
}

// Lookup returns the subject's version that is the same schema.
func (r Registry) Lookup(ctx context.Context, subject string, source api.SchemaSource, deleted bool) (registry.Version, error) {
	c, err := r.place(ctx, subject, registry.Submission{SchemaSource: source})
	if err != nil {
		return registry.Version{}, err
	}
	return c.Registered(deleted)
}

// Check tells why a schema could not follow a version, or the [api.Latest].
func (r Registry) Check(ctx context.Context, subject string, version int, source api.SchemaSource) ([]string, error) {
	c, err := r.place(ctx, subject, registry.Submission{SchemaSource: source})
	if err != nil {
		return nil, err
	}
	return compare(ctx, c, version)
}

// CheckAll tells why Register would find a schema incompatible.
func (r Registry) CheckAll(ctx context.Context, subject string, source api.SchemaSource) ([]string, error) {
	c, err := r.place(ctx, subject, registry.Submission{SchemaSource: source})
	if err != nil {
		return nil, err
	}
	_, reasons, err := firstIncompatible(ctx, c)
	return reasons, err
}

// firstIncompatible ends with its caller, since each comparison has only its own bound.
func firstIncompatible(ctx context.Context, c *schemas.Candidate) (version int, reasons []string, err error) {
	for _, version := range c.Rivals() {
		reasons, err := compare(ctx, c, version)
		if err := cmp.Or(err, ctx.Err()); err != nil || len(reasons) > 0 {
			return version, reasons, err
		}
	}
	return 0, nil, nil
}

// Register adds a version, unless the subject has the same schema. That takes only the right to
// see it, since serializers register their schemas at each start.
func (r Registry) Register(ctx context.Context, subject string, submission registry.Submission) (api.Schema, error) {
	refusal := r.mayChange(ctx, subject)
	if min(submission.ID, submission.Version) < 0 || max(submission.ID, submission.Version) > math.MaxInt32 {
		return api.Schema{}, cmp.Or(refusal, registry.BadVersion.For(api.ErrInvalid.Withf("an id and a version go from 1 to %d", math.MaxInt32)))
	}
	request := budget.From(ctx)
	for charged := request.Charged(); ; request.ResetTo(charged) {
		c, err := r.place(ctx, subject, submission)
		if err != nil {
			return api.Schema{}, cmp.Or(refusal, err)
		}
		if same, err := c.Registered(false); err == nil && cmp.Or(submission.ID, same.ID) == same.ID {
			return same.Plain(), r.g.n.b.awaitDefinitions(ctx)
		}
		if refusal != nil {
			return api.Schema{}, refusal
		}
		if schema, err := r.propose(ctx, subject, c, len(submission.Schema)); !machine.IsStale(err) {
			return schema, err
		}
	}
}

func (r Registry) propose(ctx context.Context, subject string, c *schemas.Candidate, bytes int) (api.Schema, error) {
	ref, err := r.g.n.ref()
	if err != nil {
		return api.Schema{}, err
	}
	if version, reasons, err := firstIncompatible(ctx, c); err != nil {
		return api.Schema{}, err
	} else if len(reasons) > 0 {
		return api.Schema{}, c.Refusal(version, reasons)
	}
	ctx = r.g.n.audit(ctx, "schema.register", subject, "")
	call, err := r.g.n.b.shard.ProposeMessages(ctx, &machine.RegisterSchemaOp{Namespace: ref, Registration: c.Registration()}, bytes, 0, nil)
	if err != nil {
		return api.Schema{}, err
	}
	result, err := call.Wait(ctx)
	if err != nil {
		return api.Schema{}, err
	}
	return *result.Schema, r.g.n.b.awaitChange(ctx)
}

// DeleteVersion returns the number of the version, which may be given as [api.Latest].
func (r Registry) DeleteVersion(ctx context.Context, subject string, version int, how registry.Deletion) (int, error) {
	deleted, err := r.delete(ctx, &machine.DeleteSchemaOp{Subject: subject, Version: version, How: how})
	if err != nil {
		return 0, err
	}
	return deleted[0], nil
}

// DeleteSubject returns the numbers of its versions.
func (r Registry) DeleteSubject(ctx context.Context, subject string, how registry.Deletion) ([]int, error) {
	return r.delete(ctx, &machine.DeleteSchemaOp{Subject: subject, Whole: true, How: how})
}

func (r Registry) delete(ctx context.Context, op *machine.DeleteSchemaOp) ([]int, error) {
	if err := r.mayChange(ctx, op.Subject); err != nil {
		return nil, err
	}
	op.Namespace = r.g.n.name
	ctx = r.g.n.audit(ctx, "schema.delete", op.Subject, either(op.Whole, "all versions", either(op.Version == api.Latest, "the latest version", fmt.Sprint("version ", op.Version))))
	result, err := r.g.n.b.define(ctx, op)
	if err != nil {
		return nil, err
	}
	return result.Versions, nil
}

// SetConfig gives a subject settings of its own; for "", it sets the defaults.
func (r Registry) SetConfig(ctx context.Context, subject string, config api.SchemaConfig) error {
	var invalid error
	if i := slices.Index(registry.Compatibilities, config.Compatibility); i >= 0 {
		config.Compatibility = registry.Compatibilities[i] // and not the caller's memory
	} else if config.Compatibility != "" {
		invalid = registry.BadCompatibility.For(api.ErrInvalid.Withf("compatibility cannot be %.64q: use one of %s", config.Compatibility, registry.Compatibilities))
	}
	return r.configure(ctx, &machine.ConfigureSchemasOp{Subject: subject, Config: config}, invalid)
}

// ResetConfig undoes SetConfig.
func (r Registry) ResetConfig(ctx context.Context, subject string) error {
	return r.configure(ctx, &machine.ConfigureSchemasOp{Subject: subject, Change: machine.ResetSchemaConfig}, nil)
}

// SetMode sets a subject's, or for "" the default. The empty mode takes a subject's own away.
// Unless it is forced, an import can begin only where there are no schemas.
func (r Registry) SetMode(ctx context.Context, subject string, mode registry.Mode, force bool) error {
	var invalid error
	if !slices.Contains([]registry.Mode{"", registry.ReadWrite, registry.ReadOnly, registry.ReadOnlyOverride, registry.Import}, mode) {
		invalid = registry.BadMode.For(api.ErrInvalid.Withf("the mode cannot be %.64q: use READWRITE, READONLY, READONLY_OVERRIDE or IMPORT", mode))
	}
	if mode == registry.Import && !force {
		subjects, err := r.Subjects(ctx, false)
		settings, _ := r.Settings(ctx, subject) // it fails as the change will
		invalid = err
		if settings.Mode != mode && slices.ContainsFunc(subjects, func(name string) bool { return subject == "" || name == subject }) {
			invalid = registry.NotPermitted.For(api.ErrNotEmpty.Withf("there are schemas already, whose ids an import may need: delete them, or set force=true"))
		}
	}
	return r.configure(ctx, &machine.ConfigureSchemasOp{Subject: subject, Change: machine.SetSchemaMode, Mode: registry.Mode(strings.Clone(string(mode)))}, invalid)
}

func (r Registry) configure(ctx context.Context, op *machine.ConfigureSchemasOp, invalid error) (err error) {
	op.Namespace, err = r.g.n.ref()
	if err := cmp.Or(r.mayConfigure(ctx, op.Subject), r.g.n.mayWrite(), err, invalid); err != nil {
		return err
	}
	op.Subject = strings.Clone(op.Subject)
	detail := describe(jsonform.FromSchemaConfig(op.Config))
	if op.Change == machine.SetSchemaMode || op.Change == machine.ResetSchemaConfig {
		detail = either(op.Change == machine.SetSchemaMode, fmt.Sprintf("mode=%q", op.Mode), "back to the defaults")
	}
	return r.g.n.b.redefine(r.g.n.audit(ctx, "schema.configure", op.Subject, detail), op)
}
