package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/schema/protobuf"
)

// registrySubmission is the body of a call that gives a schema. Its type is AVRO unless it says otherwise.
type registrySubmission struct {
	jsonform.NewSchema
	ID       int                        `json:"id,omitempty" doc:"Only in the mode IMPORT."`
	Version  int                        `json:"version,omitempty" doc:"Only in the mode IMPORT."`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty" doc:"Refused, unless it is empty."`
	RuleSet  map[string]json.RawMessage `json:"ruleSet,omitempty" doc:"Refused, unless it is empty."`
}

func (s registrySubmission) source() (api.SchemaSource, error) {
	if !isBlank(s.Metadata) || !isBlank(s.RuleSet) {
		return api.SchemaSource{}, registry.BadSchema.For(api.ErrInvalid.Withf("fanlog's registry keeps no data contracts: leave out metadata and ruleSet"))
	}
	s.Type = cmp.Or(s.Type, api.SchemaAvro)
	return jsonform.API[api.SchemaSource](s.NewSchema)
}

func isBlank(object map[string]json.RawMessage) bool {
	for _, value := range object {
		if !slices.Contains([]string{"null", "{}", "[]"}, string(value)) {
			return false
		}
	}
	return true
}

func (c registryCall) version() (int, error) {
	text := c.param("version")
	if strings.EqualFold(text, "latest") || text == "-1" {
		return api.Latest, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return 0, registry.BadVersion.For(api.ErrInvalid.Withf(`%.64q is not a valid version: give its number, or "latest"`, text))
	}
	return n, nil
}

// describe gives a version the format that is asked for.
func (c registryCall) describe(v registry.Version) (jsonform.Schema, error) {
	const copies = 6 // the text is full of quotes, and the encoder's buffer grows
	if err := c.request.Need(c.ctx, copies*len(v.Schema)); err != nil {
		return jsonform.Schema{}, err
	}
	shape := jsonform.FromSchema(v.Plain(), v.SchemaSource)
	shape.Deleted = v.Deleted
	if c.query.Format != "serialized" || v.Type != api.SchemaProtobuf {
		return shape, nil
	}
	compiled, err := c.registry.Compiled(c.ctx, v)
	if file, ok := compiled.(*protobuf.Schema); ok && err == nil {
		shape.Schema, err = file.Serialized()
	}
	return shape, err
}

// pageOf cuts a list as the query says.
func pageOf[T any](list []T, q registryQuery) []T {
	list = list[min(max(q.Offset, 0), len(list)):]
	if q.Limit > 0 {
		list = list[:min(q.Limit, len(list))]
	}
	return jsonform.List(list)
}

func always[T any](list ...T) func(registryCall, nothing) ([]T, error) {
	return func(c registryCall, _ nothing) ([]T, error) {
		return list, c.door.broker.Guard(c.who, c.namespace).MayEnter()
	}
}

// textOf answers with a schema's text alone.
func textOf(show func(registryCall, nothing) (jsonform.Schema, error)) func(registryCall, nothing) (string, error) {
	return func(c registryCall, in nothing) (string, error) {
		schema, err := show(c, in)
		if err != nil {
			return "", err
		}
		mediaType := c.registryType("application/json")
		if schema.SchemaType == api.SchemaProtobuf {
			mediaType = "text/plain; charset=utf-8"
		}
		c.w.Header().Set("Content-Type", mediaType)
		_, _ = c.Write([]byte(schema.Schema)) // fails only if the client has gone
		return "", nil
	}
}

// subjects returns those that the query asks for. The prefix ":*:" is for all contexts, and ":.:" for the only one.
func (c registryCall) subjects() ([]string, error) {
	names, err := c.registry.Subjects(c.ctx, c.query.Deleted || c.query.DeletedOnly)
	prefix := strings.TrimPrefix(strings.TrimPrefix(c.query.SubjectPrefix, ":*:"), ":.:")
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
}

func listSubjects(c registryCall, _ nothing) ([]string, error) {
	names, err := c.subjects()
	if err != nil || !c.query.DeletedOnly {
		return pageOf(names, c.query), err
	}
	live, err := c.registry.Subjects(c.ctx, false)
	return pageOf(slices.DeleteFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(live, name)
		return found
	}), c.query), err
}

func listVersions(c registryCall, _ nothing) (numbers []int, _ error) {
	versions, err := c.registry.Versions(c.ctx, c.subject, c.query.Deleted || c.query.DeletedOnly)
	for _, v := range versions {
		if v.Deleted || !c.query.DeletedOnly {
			numbers = append(numbers, v.Version)
		}
	}
	return pageOf(numbers, c.query), err
}

func listSchemas(c registryCall, _ nothing) ([]jsonform.Schema, error) {
	names, err := c.subjects()
	if err != nil {
		return nil, err
	}
	var all []registry.Version
	for _, name := range names {
		versions, err := c.registry.Versions(c.door.broker.Provisional(c.ctx), name, c.query.Deleted)
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return nil, err
		}
		if c.query.LatestOnly {
			versions = versions[max(len(versions)-1, 0):]
		}
		all = append(all, versions...)
	}
	shapes, bytes := []jsonform.Schema{}, 0
	for _, v := range pageOf(all, c.query) {
		bytes += len(v.Schema)
		if bytes > c.door.Limits.RequestBytes {
			return nil, api.ErrTooLarge.Withf("the schemas are past the limit request_bytes: ask for them in pages, with offset and limit")
		}
		shape, err := c.describe(v)
		if err != nil {
			return nil, err
		}
		shapes = append(shapes, shape)
	}
	return shapes, nil
}

func showVersion(c registryCall, _ nothing) (jsonform.Schema, error) {
	number, err := c.version()
	if err != nil {
		return jsonform.Schema{}, err
	}
	v, err := c.registry.Get(c.ctx, c.subject, number, c.query.Deleted && number != api.Latest)
	if err != nil {
		return jsonform.Schema{}, err
	}
	return c.describe(v)
}

func listReferrers(c registryCall, _ nothing) (ids []int, _ error) {
	number, err := c.version()
	if err != nil {
		return nil, err
	}
	referrers, err := c.registry.Referrers(c.ctx, c.subject, number)
	for _, v := range referrers {
		if !v.Deleted {
			ids = append(ids, v.ID)
		}
	}
	slices.Sort(ids)
	return pageOf(slices.Compact(ids), c.query), err
}

// withID returns the versions that have the id in the path.
func (c registryCall) withID() ([]registry.Version, error) {
	id, err := number("id", c.param("id"))
	if err != nil {
		return nil, err
	}
	found, err := c.registry.WithID(c.ctx, id)
	if errors.Is(err, api.ErrNotFound) { // which may be about the namespace
		err = registry.NoSchema.For(err)
	}
	return found, err
}

// showSchema takes the query's subject as a wish, as Confluent's registry does.
func showSchema(c registryCall, _ nothing) (jsonform.Schema, error) {
	found, err := c.withID()
	if err != nil {
		return jsonform.Schema{}, err
	}
	return c.describe(found[max(slices.IndexFunc(found, func(v registry.Version) bool { return v.Subject == c.query.Subject }), 0)])
}

type subjectVersion struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

func listVersionsOfSchema(c registryCall, _ nothing) (list []subjectVersion, _ error) {
	found, err := c.withID()
	for _, v := range found {
		if !v.Deleted || c.query.Deleted {
			list = append(list, subjectVersion{v.Subject, v.Version})
		}
	}
	return jsonform.List(list), err
}

func listSubjectsOfSchema(c registryCall, in nothing) (names []string, _ error) {
	versions, err := listVersionsOfSchema(c, in)
	for _, v := range versions {
		names = append(names, v.Subject)
	}
	return pageOf(slices.Compact(names), c.query), err
}

func registerSchema(c registryCall, in registrySubmission) (jsonform.Schema, error) {
	source, err := in.source()
	if err != nil {
		return jsonform.Schema{}, err
	}
	// Clients send 0 or -1 for no id or version.
	submission := registry.Submission{SchemaSource: source, Confluent: true, Normalize: c.query.Normalize, ID: max(in.ID, 0), Version: max(in.Version, 0)}
	registered, err := c.registry.Register(c.ctx, c.subject, submission)
	if err != nil {
		return jsonform.Schema{}, err
	}
	v, err := c.registry.Get(c.ctx, c.subject, registered.Version, true)
	if err != nil {
		return jsonform.Schema{}, err
	}
	return c.describe(v)
}

func lookUpSchema(c registryCall, in registrySubmission) (jsonform.Schema, error) {
	source, err := in.source()
	if err != nil {
		return jsonform.Schema{}, err
	}
	v, err := c.registry.Lookup(c.ctx, c.subject, source, c.query.Deleted)
	if err != nil {
		return jsonform.Schema{}, err
	}
	return c.describe(v)
}

func verdict(reasons []string, err error) (jsonform.SchemaCheck, error) {
	return jsonform.SchemaCheck{IsCompatible: len(reasons) == 0, Messages: jsonform.List(reasons)}, err
}

func checkRegistration(c registryCall, in registrySubmission) (jsonform.SchemaCheck, error) {
	source, err := in.source()
	if err != nil {
		return verdict(nil, err)
	}
	return verdict(c.registry.CheckAll(c.ctx, c.subject, source))
}

func checkAgainstVersion(c registryCall, in registrySubmission) (jsonform.SchemaCheck, error) {
	number, badVersion := c.version()
	source, err := in.source()
	if err := cmp.Or(badVersion, err); err != nil {
		return verdict(nil, err)
	}
	return verdict(c.registry.Check(c.ctx, c.subject, number, source))
}

func (c registryCall) deletion() registry.Deletion {
	if c.query.Permanent {
		return registry.Permanent
	}
	return registry.Soft
}

func deleteSubject(c registryCall, _ nothing) ([]int, error) {
	return c.registry.DeleteSubject(c.ctx, c.subject, c.deletion())
}

func deleteVersion(c registryCall, _ nothing) (int, error) {
	number, err := c.version()
	if err != nil {
		return 0, err
	}
	return c.registry.DeleteVersion(c.ctx, c.subject, number, c.deletion())
}
