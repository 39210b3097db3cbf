package machine

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/machine/table/schemas"
	"github.com/fanlog/fanlog/internal/storage/codec"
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
	if !m.namespace(op.Namespace.Name).schemas.Holds(&op.Registration) {
		return ErrStale
	}
	s, err := m.ensureNamespace(op.Namespace)
	if err == nil {
		m.result.Schema = new(m.schemasOf(s).Register(&op.Registration))
	}
	return err
}

// DeleteSchemaOp removes one version, or the whole of a subject. Its result is the versions.
type DeleteSchemaOp struct {
	Namespace, Subject string
	Version            int
	Whole              bool
}

func (op *DeleteSchemaOp) code(c *codec.Coder) {
	codec.String(c, &op.Namespace)
	codec.String(c, &op.Subject)
	codec.Int(c, &op.Version)
	codec.Bool(c, &op.Whole)
}

func (op *DeleteSchemaOp) apply(m *Machine) (err error) {
	m.result.Versions, err = m.schemasOf(m.namespace(op.Namespace)).Delete(op.Subject, op.Version, op.Whole)
	return err
}

// ConfigureSchemasOp sets a subject's settings; without one, the namespace's.
type ConfigureSchemasOp struct {
	Namespace NamespaceRef
	Subject   string
	Config    api.SchemaConfig
}

func (op *ConfigureSchemasOp) code(c *codec.Coder) {
	op.Namespace.code(c)
	codec.String(c, &op.Subject)
	schemas.CodeConfig(c, &op.Config)
}

func (op *ConfigureSchemasOp) apply(m *Machine) error {
	s, err := m.ensureNamespace(op.Namespace)
	if err == nil {
		m.schemasOf(s).Configure(op.Subject, op.Config)
	}
	return err
}
