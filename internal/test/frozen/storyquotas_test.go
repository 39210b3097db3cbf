package frozen

import "github.com/fanlog/fanlog/api"

// addQuotas bounds a namespace and a role, whose user makes a queue.
func (s *story) addQuotas() {
	quotas := api.Quotas{StoredBytes: 1 << 30, Queues: 10, Connections: 20, PublishRate: "1000/s"}
	ok(s.Namespace("bounded").SetQuotas(ctx, quotas))
	ok(s.Accounts().SetRole(ctx, "tenant", api.RoleConfig{Namespaces: []string{"bounded"}, Queues: []string{"own"}, Consume: []string{"*"}, Monitor: true, Quotas: quotas}))
	ok(s.Accounts().CreateUsers(ctx, api.UserConfig{Name: "tenant", Role: "tenant"}))
	must(s.core.Guard(s.core.Auth().As("tenant", "", ""), "bounded").CreateQueue(ctx, "own", api.QueueConfig{}))
}
