package admin

import (
	"errors"
	"slices"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on whole namespaces.
var (
	AllNamespaces = declareRESP[Nothing, []string]("FL.NAMESPACE.LIST",
		func(r *Request, _ Nothing) ([]string, error) { return r.Broker.Namespaces(r.Ctx) }, Global, Repeatable)

	ListNamespaces = declareList[jsonform.NamespaceList]("listNamespaces", "List the namespaces",
		"GET /ns", "", listNamespaces, itself, Global)

	CreateNamespace = declareRESP[jsonform.Placement, Nothing]("FL.NAMESPACE.CREATE namespace [placement]",
		func(r *Request, where api.Placement) (Nothing, error) {
			return done(r.Broker.CreateNamespace(r.Ctx, r.name(), where))
		}, Global, Slow, Impatient)

	PutNamespace = declareHTTP[jsonform.Placement, jsonform.NamespaceInfo]("putNamespace", "Create a namespace, or change its replicas",
		"PUT /ns/{namespace}", putNamespace, Global, MayCreate, Slow)

	ShowNamespace = declare[Nothing, jsonform.NamespaceInfo]("namespace", "Tell where a namespace is kept",
		"GET /ns/{namespace}", "FL.NAMESPACE.INFO namespace",
		func(r *Request, _ Nothing) (api.NamespaceInfo, error) { return r.Broker.NamespaceInfo(r.Ctx, r.name()) }, Global)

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

// putNamespace leaves what it is not given as it is.
func putNamespace(r *Request, where api.Placement) (api.NamespaceInfo, error) {
	refusal := r.Broker.CreateNamespace(r.Ctx, r.name(), where)
	r.Created = refusal == nil
	if refusal != nil && (r.OnlyCreate || !errors.Is(refusal, api.ErrExists)) {
		return api.NamespaceInfo{}, refusal
	}
	info, err := r.Broker.NamespaceInfo(r.Ctx, r.name())
	switch {
	case err != nil || where == api.Placement{}:
		return info, err
	case info.Shards == 0 || (where.Shards != 0 && where.Shards != info.Shards):
		return info, refusal
	case where.Replicas == 0 || where.Replicas == info.Replicas:
		return info, nil
	}
	for _, id := range slices.Backward(info.ShardIDs) { // the first tells the number for all
		if err := r.cluster().SetReplicas(r.Ctx, id, where.Replicas); err != nil {
			return info, err
		}
	}
	info.Replicas = where.Replicas
	return info, nil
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
