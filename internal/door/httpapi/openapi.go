package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

const overview = `Publish once, and every subscriber has a durable queue of its own.

Start with PUT /queues/{queue}, POST /publish/{topic}, and the queue's /pull and /complete.
A topic in a path may have slashes. A route under /ns/{namespace} does the same in that namespace.
A refusal is a problem document whose code is stable. Answers may gain fields.`

// describe returns the OpenAPI document of the routes.
func describe(routes []route) ([]byte, error) {
	schemas := newRegistry()
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "fanlog", Version: "1", Description: overview},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{
			"basic": {Type: "http", Scheme: "basic"}, "bearer": {Type: "http", Scheme: "bearer"},
		}},
		// The empty one is for a broker that has no users, or an anonymous role.
		Security: []map[string][]string{{"basic": {}}, {"bearer": {}}, {}},
	}
	for _, r := range routes {
		document.AddOperation(describeRoute(schemas, r, r.path, r.id))
		if !r.global {
			document.AddOperation(describeRoute(schemas, r, "/ns/{namespace}"+r.path, r.id+"InNamespace"))
		}
	}
	return json.Marshal(document)
}

func describeRoute(schemas huma.Registry, r route, path, id string) *huma.Operation {
	content := func(mediaType string, t reflect.Type) map[string]*huma.MediaType {
		return map[string]*huma.MediaType{mediaType: {Schema: schemas.Schema(t, true, id)}}
	}
	op := &huma.Operation{
		OperationID: id, Method: r.method, Path: strings.Replace(path, "...}", "}", 1), Summary: r.summary,
		Tags: []string{r.segments[0]},
		Responses: map[string]*huma.Response{
			"default": {Description: "A refusal", Content: content("application/problem+json", reflect.TypeFor[jsonform.Problem]())},
		},
	}
	for segment := range strings.SplitSeq(op.Path, "/") {
		if strings.HasPrefix(segment, "{") {
			op.Parameters = append(op.Parameters, &huma.Param{
				Name: strings.Trim(segment, "{}"), In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString},
			})
		}
	}
	switch {
	case !r.takesJSON():
		op.Parameters = append(op.Parameters, describeQuery(schemas, r.in)...)
	case r.in != reflect.TypeFor[nothing]():
		op.RequestBody = &huma.RequestBody{Content: content("application/json", r.in)}
	}
	if r.rawBody {
		op.RequestBody = &huma.RequestBody{Description: "The bytes to publish", Content: map[string]*huma.MediaType{
			"application/octet-stream": {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}},
		}}
	}
	for _, status := range r.statuses {
		response := &huma.Response{Description: http.StatusText(status), Content: content(cmp.Or(r.mediaType, "application/json"), r.out)}
		if r.stream {
			response.Description = "Events whose data is a message, and events named dropped"
			response.Content = content("text/event-stream", r.out)
		}
		op.Responses[strconv.Itoa(status)] = response
	}
	return op
}

func describeQuery(schemas huma.Registry, t reflect.Type) []*huma.Param {
	var params []*huma.Param
	for _, field := range jsonform.Fields(t) {
		params = append(params, &huma.Param{
			Name: field.Name, In: "query", Description: field.Tag.Get("doc"), Required: field.Tag.Get("required") == "true",
			Schema: huma.SchemaFromField(schemas, field, field.Name),
		})
	}
	return params
}

// newRegistry knows the types whose JSON cannot be told from their Go.
func newRegistry() huma.Registry {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	alias[api.ID, string](schemas)
	alias[api.Receipt, string](schemas)
	alias[jsonform.NullableText, nullableSchema](schemas)
	alias[jsonform.Duration, durationSchema](schemas)
	alias[jsonform.Moment, momentSchema](schemas)
	alias[jsonform.Size, either[int64, string]](schemas)
	alias[jsonform.PublishRate, either[float64, string]](schemas)
	alias[jsonform.Offset, either[int64, string]](schemas)
	alias[jsonform.Choices, either[string, []string]](schemas)
	alias[jsonform.Headers, either[map[string]string, []jsonform.Header]](schemas)
	alias[jsonform.SchemaText, either[string, map[string]json.RawMessage]](schemas)
	return schemas
}

func alias[T, Described any](schemas huma.Registry) {
	schemas.RegisterTypeAlias(reflect.TypeFor[T](), reflect.TypeFor[Described]())
}

type either[A, B any] struct{}

func (either[A, B]) Schema(schemas huma.Registry) *huma.Schema {
	return &huma.Schema{AnyOf: []*huma.Schema{
		schemas.Schema(reflect.TypeFor[A](), true, ""), schemas.Schema(reflect.TypeFor[B](), true, ""),
	}}
}

type nullableSchema struct{}

func (nullableSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true}
}

type durationSchema struct{}

func (durationSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"30s", "7d"}}
}

type momentSchema struct{}

func (momentSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Examples: []any{"2h", "2026-01-31T08:00:00Z"}}
}
