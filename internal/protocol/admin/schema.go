package admin

import (
	"encoding/json"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on schemas.
var (
	ListSubjects = declare[Nothing, []string]("listSubjects", "List the topics that have a schema",
		"GET /schemas/subjects", "FL.SCHEMA.SUBJECTS namespace",
		func(r *Request, _ Nothing) ([]string, error) { return r.schemas().Subjects(r.Ctx) })

	DeleteSubject = declare[Nothing, []int]("deleteSubject", "Delete a subject and its settings",
		"DELETE /schemas/subjects/{subject}", "FL.SCHEMA.DELETE namespace subject",
		func(r *Request, _ Nothing) ([]int, error) { return r.schemas().DeleteSubject(r.Ctx, r.name()) })

	ListVersions = declare[Nothing, []int]("listVersions", "List a subject's versions",
		"GET /schemas/subjects/{subject}/versions", "FL.SCHEMA.VERSIONS namespace subject",
		func(r *Request, _ Nothing) ([]int, error) { return r.schemas().Versions(r.Ctx, r.name()) })

	// PostSchema is RegisterSchema for a JSON Schema without references, and RegisterSource for any other.
	PostSchema = declareHTTP[jsonform.NewSchema, jsonform.Schema]("registerSchema", "Add a version",
		"POST /schemas/subjects/{subject}/versions", postSchema)

	RegisterSchema = declareRESP[jsonform.NewSchema, jsonform.Schema]("FL.SCHEMA.REGISTER namespace subject schema",
		func(r *Request, schema string) (api.Schema, error) {
			return r.schemas().Register(r.Ctx, r.name(), schema)
		})

	RegisterSource = declareRESP[jsonform.NewSchema, jsonform.Schema]("FL.SCHEMA.REGISTERSOURCE namespace subject source", registerSource)

	CheckSchema = declareRESP[jsonform.NewSchema, jsonform.SchemaCheck]("FL.SCHEMA.CHECK namespace subject version schema",
		onVersion(func(r *Request, version int, schema string) (jsonform.SchemaCheck, error) {
			return checkSource(r, version, api.SchemaSource{Schema: schema})
		}), Repeatable)

	CheckSource = declare[jsonform.NewSchema, jsonform.SchemaCheck]("checkSchema", "Check a schema against a version",
		"POST /schemas/compatibility/subjects/{subject}/versions/{version}", "FL.SCHEMA.CHECKSOURCE namespace subject version source",
		onVersion(checkSource), Repeatable)

	ShowVersion = declare[Nothing, jsonform.Schema]("showVersion", "Show a version, or the latest",
		"GET /schemas/subjects/{subject}/versions/{version}", "FL.SCHEMA.GET namespace subject version", onVersion(showVersion))

	ShowSchemaText = declareHTTP[Nothing, json.RawMessage]("showSchemaText", "Show a version's schema alone",
		"GET /schemas/subjects/{subject}/versions/{version}/schema", onVersion(showSchemaText))

	ShowSchema = declare[Nothing, jsonform.Schema]("showSchema", "Show the schema that has an id",
		"GET /schemas/ids/{id}", "FL.SCHEMA.BYID namespace id", showSchema)

	DeleteVersion = declareRESP[Nothing, Nothing]("FL.SCHEMA.DELETE namespace subject [version]",
		onVersion(func(r *Request, version int, _ Nothing) (Nothing, error) {
			return done(r.schemas().DeleteVersion(r.Ctx, r.name(), version))
		}))

	// DeleteAndNameVersion answers with the number that "latest" stood for.
	DeleteAndNameVersion = declareHTTP[Nothing, int]("deleteVersion", "Delete a version",
		"DELETE /schemas/subjects/{subject}/versions/{version}", onVersion(deleteAndNameVersion))
)

// The calls on the settings of subjects.
var (
	ShowSchemaDefaults = declareHTTP[Nothing, jsonform.SchemaConfig]("showSchemaDefaults", "Show the settings of subjects that have none",
		"GET /schemas/config", showSchemaConfig)

	AlterSchemaDefaults = declareHTTP[jsonform.SchemaConfig, jsonform.SchemaConfig]("setSchemaDefaults", "Change the settings of subjects that have none",
		"PUT /schemas/config", alterSchemaConfig)

	ShowSchemaConfig = declare[Nothing, jsonform.SchemaConfig]("showSubjectConfig", "Show a subject's settings",
		"GET /schemas/config/{subject}", "FL.SCHEMA.CONFIG namespace subject", showSchemaConfig)

	AlterSchemaConfig = declareHTTP[jsonform.SchemaConfig, jsonform.SchemaConfig]("setSubjectConfig", "Change a subject's settings",
		"PUT /schemas/config/{subject}", alterSchemaConfig)

	SetSchemaConfig = declareRESP[jsonform.SchemaConfig, Nothing]("FL.SCHEMA.CONFIG namespace subject [settings]",
		func(r *Request, config api.SchemaConfig) (Nothing, error) {
			return done(r.schemas().SetConfig(r.Ctx, r.name(), config))
		})
)

// onVersion hands run the version that the request names after its subject.
func onVersion[Arg, Value any](run func(*Request, int, Arg) (Value, error)) func(*Request, Arg) (Value, error) {
	return func(r *Request, arg Arg) (value Value, err error) {
		version, err := r.Number("version", r.Names[1])
		if err != nil {
			return value, err
		}
		return run(r, version, arg)
	}
}

func postSchema(r *Request, source api.SchemaSource) (jsonform.Schema, error) {
	if len(source.References) > 0 || (source.Type != "" && !strings.EqualFold(string(source.Type), string(api.SchemaJSON))) {
		return registerSource(r, source)
	}
	return r.withSource(r.schemas().Register(r.Ctx, r.name(), source.Schema))
}

func registerSource(r *Request, source api.SchemaSource) (jsonform.Schema, error) {
	return r.withSource(r.schemas().RegisterSource(r.Ctx, r.name(), source))
}

// withSource adds a schema's type and references.
func (r *Request) withSource(schema api.Schema, err error) (jsonform.Schema, error) {
	if err != nil {
		return jsonform.Schema{}, err
	}
	source, err := r.schemas().Source(r.Ctx, schema.ID)
	return jsonform.FromSchema(schema, source), err
}

func checkSource(r *Request, version int, source api.SchemaSource) (jsonform.SchemaCheck, error) {
	reasons, err := r.schemas().CheckSource(r.Ctx, r.name(), version, source)
	return jsonform.SchemaCheck{IsCompatible: len(reasons) == 0, Messages: jsonform.List(reasons)}, err
}

func showVersion(r *Request, version int, _ Nothing) (jsonform.Schema, error) {
	return r.withSource(r.schemas().Get(r.Ctx, r.name(), version))
}

// showSchemaText gives a Protobuf schema as a string.
func showSchemaText(r *Request, version int, _ Nothing) (json.RawMessage, error) {
	schema, err := showVersion(r, version, Nothing{})
	if schema.SchemaType == api.SchemaProtobuf {
		return json.Marshal(schema.Schema)
	}
	return json.RawMessage(schema.Schema), err
}

func showSchema(r *Request, _ Nothing) (jsonform.Schema, error) {
	id, err := r.Number("id", r.name())
	if err != nil {
		return jsonform.Schema{}, err
	}
	return r.withSource(r.schemas().ByID(r.Ctx, id))
}

func deleteAndNameVersion(r *Request, version int, _ Nothing) (int, error) {
	schema, err := r.schemas().Get(r.Ctx, r.name(), version)
	if err != nil {
		return 0, err
	}
	return schema.Version, r.schemas().DeleteVersion(r.Ctx, schema.Subject, schema.Version)
}

func showSchemaConfig(r *Request, _ Nothing) (api.SchemaConfig, error) {
	return r.schemas().Config(r.Ctx, r.name())
}

func alterSchemaConfig(r *Request, changes jsonform.SchemaConfig) (api.SchemaConfig, error) {
	config, err := r.schemas().Config(r.Ctx, r.name())
	if err == nil {
		err = changes.Apply(&config)
	}
	if err != nil {
		return config, err
	}
	return config, r.schemas().SetConfig(r.Ctx, r.name(), config)
}
