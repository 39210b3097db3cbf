package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/fanlog/fanlog/api"
)

// Unready stands in for the door of a node that has no data yet, and so no users
// to judge a client by. It is alive, and refuses all else with the reason.
func Unready(reason func() error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			writeProblem(w, cmp.Or[error](reason(), api.ErrUnavailable.Withf("this node has yet to copy the cluster's data: use another meanwhile")))
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(healthStatus{"alive"}) // fails only if the client has gone
	})
}
