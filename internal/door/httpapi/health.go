package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/fanlog/fanlog/api"
)

type healthStatus struct {
	Status string `json:"status"`
}

func health(*call, nothing) (healthStatus, error) { return healthStatus{"alive"}, nil }

func ready(c *call, _ nothing) (healthStatus, error) {
	select {
	case <-c.door.Draining:
		return healthStatus{}, errStopping
	default:
	}
	if c.door.Ready != nil {
		if err := c.door.Ready(); err != nil {
			return healthStatus{}, api.ErrUnavailable.Withf("%v", err)
		}
	}
	return healthStatus{"ready"}, nil
}

func openAPI(c *call, _ nothing) (json.RawMessage, error) { return c.door.openAPI() }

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
