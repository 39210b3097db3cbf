package httpapi_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
)

// TestConsumeAndMonitorAddOnlyTheirRoutes tries each route as a role that has the one right.
func TestConsumeAndMonitorAddOnlyTheirRoutes(t *testing.T) {
	const queue = "/queues/{queue}"
	for _, tc := range []struct {
		role, prefix string
		added        []string
	}{
		{`{"consume": ["mine"], "subscribe": {"default": "allow"}}`, queue, []string{
			"GET " + queue, "GET " + queue + "/messages", "GET " + queue + "/tenants", "GET " + queue + "/errors", "POST " + queue + "/pull", "POST " + queue + "/complete",
			"POST " + queue + "/fail", "POST " + queue + "/release", "POST " + queue + "/extend", "POST " + queue + "/leave",
		}},
		{`{"monitor": true}`, "/", []string{"GET /metrics", "GET /cluster", "GET /history", "GET /ns/{namespace}"}},
	} {
		s := serveSecured(t)
		s.do("PUT /roles/limited", tc.role, s.admin).is(200, `{}`)
		for route, row := range accessTable {
			if row.audience < owners || !strings.Contains(route, " "+tc.prefix) {
				continue
			}
			if a := s.try(route, "mine", s.limited); (a.status == http.StatusForbidden) == slices.Contains(tc.added, route) {
				t.Errorf("%s as %s: got %d %s", route, tc.role, a.status, a.body)
			}
		}
	}
}
