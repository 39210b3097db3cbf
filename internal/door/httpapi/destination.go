package httpapi

import (
	"net/http"
	"slices"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/console"
	"github.com/fanlog/fanlog/internal/rules/slice"
)

// A request is routed before any door sees it: to the node itself, to shard 0, or to its namespace's shard.

var (
	localRoutes  = slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !r.local })
	spreadRoutes = slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !r.spread })
	globalRoutes = slices.DeleteFunc(slices.Clone(routes), func(r route) bool { return !r.global })
)

// IsLocal tells the requests that each node of a cluster answers itself: those
// for its health, metrics, profiles and view of the cluster, and for the
// console's files. All others are for a leader.
func IsLocal(r *http.Request) bool {
	_, matches := matchAny(r, localRoutes)
	return matches || console.Owns(r)
}

// IsWebSocket tells the request for MQTT, whose client names its namespace only later.
func IsWebSocket(r *http.Request) bool { return r.URL.Path == "/mqtt" }

// ShardOf returns the shard that is to answer a request, by any broker's map.
func ShardOf(b *broker.Broker, r *http.Request) broker.ShardID {
	m := b.Placement()
	if !m.IsUsed() || console.Owns(r) || IsWebSocket(r) {
		return broker.RootShard
	}
	namespace, isGlobal := matchAny(r, globalRoutes)
	if isGlobal {
		return broker.RootShard
	}
	if ids := m.ShardsOf(namespace); len(ids) > 1 {
		if _, isSpread := matchAny(r, spreadRoutes); isSpread { // a connection keeps to one
			return b.Deal(ids, uint64(slice.OfKey([]byte(r.RemoteAddr), len(ids))))
		}
	}
	return m.Locate(namespace)
}

func matchAny(r *http.Request, routes []route) (namespace string, _ bool) {
	segments, err := splitPath(r.URL)
	if err != nil {
		return "", false
	}
	namespace, segments = cutNamespace(segments)
	return namespace, slices.ContainsFunc(routes, func(one route) bool { return one.matches(segments) })
}
