package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on whole namespaces.
var (
	AllNamespaces = declareRESP[Nothing, []string]("FL.NAMESPACE.LIST",
		func(r *Request, _ Nothing) ([]string, error) { return r.Broker.Namespaces(r.Ctx) }, Global, Repeatable)

	ListNamespaces = declareList[jsonform.NamespaceList]("listNamespaces", "List the namespaces",
		"GET /ns", "", listNamespaces, itself, Global)

	DeleteNamespace = declare[Nothing, Nothing]("deleteNamespace", "Delete a namespace and all that is in it",
		"DELETE /ns/{namespace}", "FL.NAMESPACE.DELETE namespace",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.Broker.DeleteNamespace(r.Ctx, r.name())) }, Global)

	Status = declare[Nothing, jsonform.Status]("status", "Sum up the backlog and the disk, and tell what needs attention",
		"GET /status", "FL.STATUS namespace",
		func(r *Request, _ Nothing) (api.Status, error) { return r.Broker.Status(r.Ctx) })

	Why = declareRESP[jsonform.WhyQuery, jsonform.Explanation]("FL.WHY namespace query",
		func(r *Request, query api.WhyQuery) (api.Explanation, error) { return r.Broker.Why(r.Ctx, query) }, Repeatable)

	GetWhy = declareHTTP[jsonform.WhyParameters, jsonform.Explanation]("why", "Tell where a message went, and why not elsewhere",
		"GET /why", getWhy)
)

func listNamespaces(r *Request, page api.Page) ([]string, error) {
	names, err := r.Broker.Namespaces(r.Ctx)
	return fromPage(names, page), err
}

func getWhy(r *Request, in jsonform.WhyParameters) (out jsonform.Explanation, err error) {
	if in.Limit < 0 {
		return out, api.ErrInvalid.Withf("limit cannot be %d: it must not be negative", in.Limit)
	}
	headers, err := jsonform.ParseHeaders(in.Headers)
	if err != nil {
		return out, err
	}
	e, err := r.Broker.Why(r.Ctx, api.WhyQuery{ID: in.ID, Topic: in.Topic, Key: in.KeyBytes(), Headers: headers, From: in.From, Queue: in.Queue})
	if in.Limit > 0 {
		e.Queues = e.Queues[:min(len(e.Queues), in.Limit)]
	}
	out = jsonform.From[jsonform.Explanation](e)
	if out.Message != nil {
		in.Cut(out.Message)
	}
	return out, err
}
