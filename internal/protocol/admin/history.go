package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// History is the call for the rates of the last day.
var History = declare[jsonform.HistoryQuery, jsonform.History]("history", "Give up to a day of rates, backlog and lag: of the broker, a queue or a group",
	"GET /history", "FL.HISTORY namespace [query]",
	func(r *Request, query api.HistoryQuery) (api.History, error) { return r.Broker.History(r.Ctx, query) })
