package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/storage/codec"
	"github.com/fanlog/fanlog/internal/storage/format"
)

// RegisterSchemaOp adds a version, if its subject is still as it was judged against. Its result is the schema.
type RegisterSchemaOp struct {
	Namespace    NamespaceRef
	Registration schemas.Registration
}

func (op *RegisterSchemaOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	op.Registration.Code(c)
}

func (op *RegisterSchemaOp) apply(m *Machine) error {
	r := &m.namespace(op.Namespace.Name).schemas
	if !r.Holds(&op.Registration) {
		return ErrStale
	}
	if err := r.Admit(&op.Registration); err != nil {
		return err
	}
	s, err := m.ensureNamespace(op.Namespace)
	if err == nil {
		m.result.Schema = new(m.schemasOf(s).Register(&op.Registration, m.format))
	}
	return err
}

// DeleteSchemaOp removes one version, or the whole of a subject. Its result is the versions.
type DeleteSchemaOp struct {
	Namespace, Subject string
	Version            int
	Whole              bool
	How                registry.Deletion
}

func (op *DeleteSchemaOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Subject)
	codec.Int(c, &op.Version)
	codec.Bool(c, &op.Whole)
	codec.Since(c, format.V2, func(c *codec.Coder) { codec.Uint(c, &op.How) })
}

func (op *DeleteSchemaOp) apply(m *Machine) (err error) {
	s := m.namespace(op.Namespace)
	m.result.Versions, err = m.schemasOf(s).Delete(op.Subject, op.Version, op.Whole, op.How)
	if err == nil && !s.schemas.Has(op.Subject) {
		m.unmark(s.id(), SubjectObject, op.Subject)
	}
	return err
}

// ConfigureSchemasOp sets a subject's settings; without one, the namespace's.
type ConfigureSchemasOp struct {
	Namespace NamespaceRef
	Subject   string
	Config    api.SchemaConfig
	Change    SchemaChange
	Mode      registry.Mode
}

// SchemaChange says what a [ConfigureSchemasOp] does.
type SchemaChange uint8

// The changes.
const (
	SetSchemaConfig SchemaChange = iota
	ResetSchemaConfig
	SetSchemaMode
)

func (op *ConfigureSchemasOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.String(c, &op.Subject)
	schemas.CodeConfig(c, &op.Config)
	codec.Since(c, format.V2, func(c *codec.Coder) {
		codec.Uint(c, &op.Change)
		codec.String(c, &op.Mode)
	})
}

func (op *ConfigureSchemasOp) apply(m *Machine) error {
	if err := m.namespace(op.Namespace.Name).schemas.MayChange(op.Subject); err != nil && op.Change != SetSchemaMode {
		return err
	}
	s, err := m.ensureNamespace(op.Namespace)
	switch {
	case err != nil:
	case op.Change == SetSchemaMode:
		m.schemasOf(s).SetMode(op.Subject, op.Mode)
	default:
		m.schemasOf(s).Configure(op.Subject, op.Config, op.Change == SetSchemaConfig)
	}
	return err
}
