package httpapi

import (
	"net/http"
	"slices"

	"github.com/fanlog/fanlog/internal/door/console"
)

// local marks a route that is about the node that is asked, and needs no leader.
func local(r *route) { r.local = true }

var localRoutes = slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !r.local })

// IsLocal tells the requests that each node of a cluster answers itself: those
// for its health, metrics, profiles and view of the cluster, and for the
// console's files. All others are for the leader.
func IsLocal(r *http.Request) bool {
	if console.Owns(r) {
		return true
	}
	segments, err := splitPath(r.URL)
	if err != nil {
		return false
	}
	_, segments = cutNamespace(segments)
	return slices.ContainsFunc(localRoutes, func(local route) bool { return local.matches(segments) })
}
