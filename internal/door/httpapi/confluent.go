package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
)

// confluentRoutes are the API of Confluent's schema registry, for its serializers and tools.
var confluentRoutes = []route{
	confluent("GET /subjects", "listRegistrySubjects", "List the subjects", listSubjects),
	confluent("POST /subjects/{subject}", "lookUpSchema", "Find a subject's version that is this schema", lookUpSchema),
	confluent("DELETE /subjects/{subject}", "deleteRegistrySubject", "Mark a subject as deleted, or then remove it", deleteSubject),
	confluent("GET /subjects/{subject}/versions", "listRegistryVersions", "List a subject's versions", listVersions),
	confluent("POST /subjects/{subject}/versions", "registerInRegistry", "Add a version", registerSchema),
	confluent("GET /subjects/{subject}/versions/{version}", "showRegistryVersion", "Show a version, or the latest", showVersion),
	confluent("DELETE /subjects/{subject}/versions/{version}", "deleteRegistryVersion", "Mark a version as deleted, or then remove it", deleteVersion),
	confluent("GET /subjects/{subject}/versions/{version}/schema", "showVersionText", "Show a version's schema alone", textOf(showVersion), writes("text/plain")),
	confluent("GET /subjects/{subject}/versions/{version}/referencedby", "listReferrers", "List the ids of the schemas that refer to a version", listReferrers),

	confluent("GET /schemas", "listSchemas", "List the versions of all subjects", listSchemas),
	confluent("GET /schemas/types", "listSchemaTypes", "List the types of schema", always(api.SchemaJSON, api.SchemaProtobuf, api.SchemaAvro)),
	confluent("GET /schemas/ids/{id}", "showSchema", "Show the schema that has an id", showSchema),
	confluent("GET /schemas/ids/{id}/schema", "showSchemaTextByID", "Show the text of the schema that has an id", textOf(showSchema), writes("text/plain")),
	confluent("GET /schemas/ids/{id}/subjects", "listSubjectsOfSchema", "List the subjects that have a schema", listSubjectsOfSchema),
	confluent("GET /schemas/ids/{id}/versions", "listVersionsOfSchema", "List the versions that are a schema", listVersionsOfSchema),
	confluent("GET /contexts", "listContexts", "List the only context", always(".")),

	confluent("POST /compatibility/subjects/{subject}/versions", "checkRegistration", "Check a schema as its registration would", checkRegistration),
	confluent("POST /compatibility/subjects/{subject}/versions/{version}", "checkAgainstVersion", "Check a schema against a version", checkAgainstVersion),

	confluent("GET /config", "showRegistryConfig", "Show the settings of subjects that have none", showConfig),
	confluent("PUT /config", "setRegistryConfig", "Change the settings of subjects that have none", setConfig),
	confluent("DELETE /config", "resetRegistryConfig", "Reset the settings of subjects that have none", resetConfig),
	confluent("GET /config/{subject}", "showConfigOfSubject", "Show a subject's own settings", showConfig),
	confluent("PUT /config/{subject}", "setConfigOfSubject", "Change a subject's settings", setConfig),
	confluent("DELETE /config/{subject}", "resetConfigOfSubject", "Take a subject's own settings away", resetConfig),
	confluent("GET /mode", "showRegistryMode", "Show which changes subjects take", showMode),
	confluent("PUT /mode", "setRegistryMode", "Say which changes subjects take", setMode),
	confluent("GET /mode/{subject}", "showModeOfSubject", "Show a subject's own mode", showMode),
	confluent("PUT /mode/{subject}", "setModeOfSubject", "Say which changes a subject takes", setMode),
	confluent("DELETE /mode/{subject}", "resetModeOfSubject", "Take a subject's own mode away", resetMode),
}

// registryCall is a call on one of confluentRoutes.
type registryCall struct {
	*call
	registry broker.Registry
	query    registryQuery
	// subject is the one in the path, if any.
	subject string
}

// registryQuery has the parameters of all the routes.
type registryQuery struct {
	Deleted         bool   `json:"deleted" doc:"Also finds what is marked as deleted."`
	DeletedOnly     bool   `json:"deletedOnly"`
	LatestOnly      bool   `json:"latestOnly"`
	Permanent       bool   `json:"permanent" doc:"Removes what is marked as deleted."`
	Normalize       bool   `json:"normalize" doc:"Stores the schema's normal form."`
	DefaultToGlobal bool   `json:"defaultToGlobal"`
	Force           bool   `json:"force"`
	Subject         string `json:"subject"`
	SubjectPrefix   string `json:"subjectPrefix"`
	Format          string `json:"format" doc:"With serialized, a Protobuf schema is its descriptor in base64."`
	Offset          int    `json:"offset"`
	Limit           int    `json:"limit"`
}

// confluent declares a route that, unlike the door's own, passes over the parameters and
// fields that it does not know: each release of Confluent's clients sends more.
func confluent[In, Out any](pattern, id, summary string, handle func(registryCall, In) (Out, error), options ...func(*route)) route {
	r := bareRoute(pattern, id, summary, reflect.TypeFor[In](), reflect.TypeFor[Out]())
	if !r.takesJSON() {
		r.in = reflect.TypeFor[registryQuery]()
	}
	r.confluent = true
	r.serve = func(c *call) error {
		rc := registryCall{call: c, registry: c.door.broker.Guard(c.who, c.namespace).Registry()}
		if strings.Contains(pattern, "{subject}") {
			rc.subject = c.param("subject")
		}
		var in In
		if err := cmp.Or(rc.readQuery(), rc.readJSON(&in)); err != nil {
			return err
		}
		out, err := handle(rc, in)
		if err != nil || c.route.mediaType != "" {
			return err
		}
		return c.answer(c.registryType("application/json"), out)
	}
	for _, option := range options {
		option(&r)
	}
	return r
}

// registryType returns Confluent's own media type to a client that asks for it.
func (c *call) registryType(otherwise string) string {
	const own = "application/vnd.schemaregistry.v1+json"
	if strings.Contains(c.r.Header.Get("Accept"), own) {
		return own
	}
	return otherwise
}

func (c *registryCall) readQuery() error {
	given, known := c.r.URL.Query(), url.Values{}
	for _, field := range jsonform.Fields(reflect.TypeFor[registryQuery]()) {
		if value := given.Get(field.Name); value != "" && field.Type.Kind() == reflect.Bool {
			known.Set(field.Name, strings.ToLower(value)) // Python writes True
		} else if value != "" {
			known.Set(field.Name, value)
		}
	}
	return decodeQuery(known.Encode(), &c.query)
}

// maxRegistryBody has room for the largest schema, with all of it escaped.
const maxRegistryBody = 2 << 20

func (c *registryCall) readJSON(into any) error {
	if c.r.ContentLength > maxRegistryBody {
		return api.ErrTooLarge.Withf("the body is past the limit of %d bytes for a schema: split it", maxRegistryBody)
	}
	body, err := c.readBody(min(maxRegistryBody, c.door.Limits.RequestBytes), "request_bytes")
	if err != nil || !c.route.takesJSON() {
		return err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), into); err != nil {
		return api.ErrInvalid.Withf("the body is not the JSON that this route takes: %.200v", err)
	}
	return nil
}

// registryProblem is a problem document that Confluent's clients can read too.
type registryProblem struct {
	jsonform.Problem
	ErrorCode int    `json:"error_code"`
	Message   string `json:"message"`
}

// confluentProblem also logs it, unless it is the usual answer to a search.
func (c *call) confluentProblem(problem jsonform.Problem, err error) registryProblem {
	code := cmp.Or(map[int]int{http.StatusUnauthorized: 40101, http.StatusForbidden: 40301, http.StatusInternalServerError: 50001}[problem.Status], problem.Status)
	if refusal, ok := errors.AsType[registry.Refusal](err); ok {
		code, problem.Status = int(refusal.Code), int(refusal.Code)/100
		problem.Title = http.StatusText(problem.Status)
	} else if errors.Is(err, api.ErrNotFound) { // the namespace
		code = int(registry.NoSubject)
	}
	if problem.Status != http.StatusNotFound && problem.Status != http.StatusUnauthorized {
		c.door.clients.Note("refused a call on the schema registry", c.r.RemoteAddr, c.r.UserAgent(), err)
	}
	return registryProblem{problem, code, problem.Detail}
}
