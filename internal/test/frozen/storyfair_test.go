package frozen

import "github.com/fanlog/fanlog/api"

// addFairQueue regroups a backlog, and leaves a rate partly spent. Its push has nothing to send.
func (s *story) addFairQueue() {
	q := must(s.CreateQueue(ctx, "fair", api.QueueConfig{Filters: []string{"fair/#"}, Rate: "1/h", Burst: 3}))
	s.send("fair/a", "a1", "a2", "a3")
	ok(q.Alter(ctx, func(c *api.QueueConfig) error { c.FairBy, c.MaxActiveEach = "level:2", 1; return nil }))
	s.send("fair/b", "b1")
	take(q, 2)
	must(s.CreateQueue(ctx, "pushed", api.QueueConfig{Push: api.Push{URL: "http://127.0.0.1:1/", Secret: "secret", Headers: map[string]string{"A": "1"}}}))
}
