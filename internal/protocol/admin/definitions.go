package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Application is the argument of [ApplyDefinitions].
type Application struct {
	api.Definitions
	api.ApplyOptions
}

// The calls on a broker's whole set-up.
var (
	ApplyDefinitions = declare[jsonform.ApplyRequest, jsonform.Plan]("applyDefinitions", "Bring the broker in line with definitions, or tell what that would change",
		"POST /definitions", "FL.DEFINITIONS.APPLY definitions",
		func(r *Request, a Application) (api.Plan, error) {
			return r.Broker.Declarations().Apply(r.Ctx, a.Definitions, a.ApplyOptions)
		}, Global, Slow)

	ExportDefinitions = declare[jsonform.ExportOptions, jsonform.Definitions]("exportDefinitions", "Give the definitions of all that the caller may see, without secrets",
		"GET /definitions", "FL.DEFINITIONS.EXPORT [options]",
		func(r *Request, options api.ExportOptions) (api.Definitions, error) {
			return r.Broker.Declarations().Export(r.Ctx, options)
		}, Global, Slow)
)
