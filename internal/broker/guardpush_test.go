package broker

import (
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker/auth"
)

// The queues stay empty, so nothing is sent anywhere.
func TestAPushTakesAGrantOfItsHost(t *testing.T) {
	ctx, x := t.Context(), &tenancy{T: t}
	x.reopen(t.TempDir(), Options{})
	x.is(x.accounts.SetRole(ctx, "team", api.RoleConfig{Subscribe: allTopics, Queues: []string{"*"}, PushHosts: []string{"*.Team.test", "one.test:8443"}}), nil)
	x.is(x.accounts.CreateUsers(ctx, api.UserConfig{Name: "team", Role: "team"}), nil)
	team := x.b.Guard(x.login(auth.Credentials{Certificate: "team"}), "")
	q, err := team.CreateQueue(ctx, "q", api.QueueConfig{})
	x.is(err, nil)
	for url, want := range map[string]error{
		"https://a.team.TEST/in": nil, "http://a.team.test:81": nil, "https://one.test:8443": nil,
		"https://one.test": api.ErrForbidden, "https://a.team.test.other.test": api.ErrForbidden, "https://other.test/a.team.test": api.ErrForbidden,
		"https://a.team.test@other.test": api.ErrInvalid,
	} {
		x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.Push.URL = url; return nil }), want)
	}
	elsewhere := api.QueueConfig{Push: api.Push{URL: "https://other.test"}}
	x.is(errorOf(team.CreateQueue(ctx, "theirs", elsewhere)), api.ErrForbidden)
	x.is(errorOf(x.b.Namespace("").CreateQueue(ctx, "theirs", elsewhere)), nil)
	q, err = team.Queue(ctx, "theirs")
	x.is(err, nil)
	x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.MaxAttempts = 9; return nil }), nil)
	x.is(q.Alter(ctx, func(c *api.QueueConfig) error { c.Push.Headers = map[string]string{"Host": "inner.test"}; return nil }), api.ErrForbidden)
}
