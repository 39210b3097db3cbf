package schema

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"unsafe"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxNesting bounds the stack: the subschemas that are being applied at once.
	maxNesting = 4096
	// maxHeldFailures bounds those that wait to be summed up. Further ones are only counted.
	maxHeldFailures = 1000
	// Up to maxVerdicts are remembered, of those that took minVerdictSteps to reach.
	maxVerdicts     = 10_000
	minVerdictSteps = 32
)

// validator is a copy of a schema whose every subschema is applied through a [meter]. By itself
// the library has no bound, and checks a value again for each branch above it, which for a
// recursive schema is exponential. A validator serves one call at a time.
type validator struct {
	root  *node
	nodes map[string]*node // by location
	// scoped reports that a verdict may depend on the way by which a subschema is reached.
	scoped bool

	steps    int // that are left
	nesting  int
	tooDeep  bool
	held     int
	current  unsafe.Pointer // the identity of the value in hand
	verdicts map[application]*jsonschema.ValidationError
}

type application struct {
	schema *node
	value  unsafe.Pointer
}

// newValidator compiles a schema once more.
func newValidator(s *Schema) *validator {
	documents := map[string]any{}
	compiler, root, err := s.compile(documents)
	if err != nil {
		panic(fmt.Sprintf("schema: a schema does not compile a second time: %v", err))
	}
	v := &validator{root: root, nodes: map[string]*node{}, verdicts: map[application]*jsonschema.ValidationError{}}
	met, anchors := map[*node]bool{}, map[string]bool{}
	pending := dynamicAnchors(compiler, s.document, schemaURL+"#", []*node{root})
	for location, document := range maps.Clone(documents) {
		pending = dynamicAnchors(compiler, document, location+"#", pending)
	}
	for ; len(pending) > 0; pending = pending[1:] {
		n := pending[0]
		if met[n] {
			continue
		}
		met[n], v.nodes[n.Location] = true, n
		v.scoped = v.scoped || n.RecursiveAnchor || (n.DynamicAnchor != "" && anchors[n.DynamicAnchor])
		anchors[n.DynamicAnchor] = true
		k := keywordsOf(n)
		for _, keyword := range k {
			pending = append(pending, keyword.schemas...)
		}
		if n != anything && n != nothing {
			v.interpose(n, priceOf(n, k))
		}
	}
	return v
}

// dynamicAnchors appends the subschemas that a $dynamicRef may reach although no keyword names them.
func dynamicAnchors(compiler *jsonschema.Compiler, part any, location string, into []*node) []*node {
	switch part := part.(type) {
	case []any:
		for i, item := range part {
			into = dynamicAnchors(compiler, item, location+"/"+strconv.Itoa(i), into)
		}
	case map[string]any:
		if _, ok := part["$dynamicAnchor"].(string); ok {
			if n, err := compiler.Compile(location); err == nil { // otherwise it is data, as in an enum
				into = append(into, n)
			}
		}
		for name, member := range part {
			into = dynamicAnchors(compiler, member, location+"/"+url.PathEscape(pointerEscapes.Replace(name)), into)
		}
	}
	return into
}

// identifying are the fields by which references find a subschema.
var identifying = []string{"DraftVersion", "Location", "DynamicAnchor", "RecursiveAnchor"}

// interpose moves the keywords of n behind a meter. It changes n in place, since the library has
// pointers to it, and fields in it, that are not exported.
func (v *validator) interpose(n *node, p price) {
	m := &meter{v, new(*n), p}
	fields := reflect.ValueOf(n).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); field.CanSet() && !slices.Contains(identifying, fields.Type().Field(i).Name) {
			field.SetZero()
		}
	}
	n.Extensions = []jsonschema.SchemaExt{m}
}

// check tells why a value does not fit one of v's nodes, and takes what that costs from steps.
// The answer means nothing if limit is set.
func (v *validator) check(n *node, value any, steps *int) (misfit, limit error) {
	allowed := *steps
	v.steps, v.tooDeep, v.held = allowed, false, 0
	misfit = n.Validate(value)
	*steps = v.steps
	clear(v.verdicts)
	switch {
	case v.tooDeep:
		return nil, fmt.Errorf("is past the limit of %d subschemas within each other: flatten it, or the schema's references", maxNesting)
	case v.steps < 0:
		return nil, fmt.Errorf("takes more than the limit of %d steps for its size: split it, or give the schema fewer branches", allowed)
	}
	return misfit, nil
}

// meter applies one subschema, within its validator's bounds.
type meter struct {
	*validator
	schema *node
	price  price
}

// Validate implements [jsonschema.SchemaExt].
func (m *meter) Validate(ctx *jsonschema.ValidatorContext, value any) {
	failure := m.judge(ctx, value)
	if failure == nil {
		return
	}
	m.held++
	if m.held > maxHeldFailures {
		failure = untold
	}
	ctx.AddErr(failure)
}

// judge remembers only on the way into a value. A subschema that is applied to the value in hand
// must run, to tell unevaluatedProperties and unevaluatedItems what it has looked at.
func (m *meter) judge(ctx *jsonschema.ValidatorContext, value any) *jsonschema.ValidationError {
	m.steps--
	m.tooDeep = m.tooDeep || m.nesting >= maxNesting
	if m.steps < 0 || m.tooDeep {
		return untold
	}
	key := application{m.schema, identityOf(value)}
	if m.scoped || key.value == nil || key.value == m.current {
		return m.apply(ctx, value, key.value)
	}
	if failure, known := m.verdicts[key]; known {
		return failure
	}
	before := m.steps
	failure := m.apply(ctx, value, key.value)
	if before-m.steps >= minVerdictSteps {
		if len(m.verdicts) >= maxVerdicts {
			clear(m.verdicts)
		}
		m.verdicts[key] = failure
	}
	return failure
}

func (m *meter) apply(ctx *jsonschema.ValidatorContext, value any, identity unsafe.Pointer) *jsonschema.ValidationError {
	// The library looks for a circle among the subschemas above.
	m.steps -= int(min(m.price.of(value), maxSteps)) + m.nesting/128
	if m.steps < 0 {
		return untold
	}
	outer, held := m.current, m.held
	m.current = identity
	m.nesting++
	err := ctx.Validate(m.schema, value, nil)
	m.nesting--
	m.current, m.held = outer, held
	return sumUp(err)
}

// identityOf tells apart the objects and arrays of a document. It is nil for a value without parts.
func identityOf(value any) unsafe.Pointer {
	if v := reflect.ValueOf(value); (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() > 0 {
		return v.UnsafePointer()
	}
	return nil
}
