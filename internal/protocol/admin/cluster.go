package admin

import (
	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// The calls on a cluster.
var (
	ShowCluster = declare[Nothing, jsonform.ClusterStatus]("cluster", "Describe the cluster, as this node sees it",
		"GET /cluster", "FL.CLUSTER.STATUS",
		func(r *Request, _ Nothing) (api.ClusterStatus, error) { return r.cluster().Status(r.Ctx) }, Global, Local)

	AddNode = declare[jsonform.NodeAddress, Nothing]("addNode", "Admit a node, or give it a new address",
		"PUT /cluster/nodes/{id}", "FL.CLUSTER.ADD node address",
		func(r *Request, address string) (Nothing, error) {
			return done(r.cluster().Add(r.Ctx, r.name(), address))
		}, Global, Impatient)

	RemoveNode = declare[Nothing, Nothing]("removeNode", "Take a node out of the cluster",
		"DELETE /cluster/nodes/{id}", "FL.CLUSTER.REMOVE node",
		func(r *Request, _ Nothing) (Nothing, error) { return done(r.cluster().Remove(r.Ctx, r.name())) }, Global, Impatient)

	TransferLeader = declare[jsonform.LeaderChoice, Nothing]("transferLeader", "Make another node the leader",
		"POST /cluster/transfer-leader", "FL.CLUSTER.TRANSFER [node]",
		func(r *Request, node string) (Nothing, error) { return done(r.cluster().TransferLeader(r.Ctx, node)) }, Global, Impatient)
)
