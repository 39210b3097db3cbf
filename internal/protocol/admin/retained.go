package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// The calls on retained messages.
var (
	ListRetained = declareRESP[jsonform.RetainedOptions, jsonform.RetainedPage]("FL.RETAINED.LIST namespace [options]",
		func(r *Request, options api.RetainedOptions) (api.RetainedPage, error) {
			return r.Broker.Retained(r.Ctx, options)
		}, Repeatable)

	GetRetained = declareHTTP[jsonform.RetainedQuery, jsonform.RetainedPage]("listRetained", "List the retained message of each topic",
		"GET /retained", getRetained)

	DeleteRetained = declare[jsonform.DeleteRetainedOptions, jsonform.Count]("deleteRetained", "Delete retained messages",
		"DELETE /retained", "FL.RETAINED.DELETE namespace options", deleteRetained, InSteps)
)

func getRetained(r *Request, in jsonform.RetainedQuery) (jsonform.RetainedPage, error) {
	page, err := r.Broker.Retained(r.Ctx, api.RetainedOptions(in.RetainedOptions))
	out := jsonform.From[jsonform.RetainedPage](page)
	in.CutAll(out.Messages)
	return out, err
}

func deleteRetained(r *Request, options api.DeleteRetainedOptions) (int64, error) {
	count, err := r.Broker.DeleteRetained(r.Ctx, options)
	if err != nil {
		return 0, &wire.PartialError{Count: count, Err: err}
	}
	return count, nil
}
