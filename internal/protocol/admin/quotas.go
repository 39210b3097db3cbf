package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on a namespace's quotas.
var (
	ShowQuotas = declare[Nothing, jsonform.QuotaStatus]("showQuotas", "Show the namespace's quotas, and how much of them is used",
		"GET /quotas", "FL.QUOTAS.GET namespace", showQuotas)

	SetQuotas = declareRESP[jsonform.Quotas, Nothing]("FL.QUOTAS.SET namespace quotas",
		func(r *Request, quotas api.Quotas) (Nothing, error) { return done(setQuotas(r, quotas)) }, Repeatable)

	PutQuotas = declareHTTP[jsonform.QuotaStatus, jsonform.QuotaStatus]("putQuotas", "Replace the namespace's quotas", "PUT /quotas", putQuotas)
)

func showQuotas(r *Request, _ Nothing) (api.QuotaStatus, error) {
	status, err := r.Broker.Quotas(r.Ctx)
	r.Tag = tagOf(jsonform.From[jsonform.Quotas](status.Quotas))
	return status, err
}

func setQuotas(r *Request, quotas api.Quotas) error {
	return replace(r, "quotas", "", showQuotas, func() error { return r.Broker.SetQuotas(r.Ctx, quotas) })
}

func putQuotas(r *Request, status api.QuotaStatus) (api.QuotaStatus, error) {
	if err := setQuotas(r, status.Quotas); err != nil {
		return status, err
	}
	return r.Broker.Quotas(r.Ctx)
}
