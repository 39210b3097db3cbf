package server

import (
	"context"
	"testing"

	"github.com/fanlog/fanlog/api"
)

var oneAdmin = []api.UserConfig{{Name: "ana", Role: api.AdminRole}}

func TestLoginsBeyondLoopbackNeedTLS(t *testing.T) {
	ctx, data := t.Context(), t.TempDir()
	try := func(config Config) error {
		config.Data = data
		s, err := Start(ctx, onlyRESP(config, outward{listen(t)}))
		if err != nil {
			return err
		}
		defer s.Close()
		return s.Broker().Accounts().SetUsers(ctx, oneAdmin...)
	}
	public := Config{Roles: map[string]api.RoleConfig{api.AnonymousRole: {}}}
	for _, config := range []Config{{Users: oneAdmin}, {AdminPassword: "p"}, public} {
		expectError(t, try(config), api.ErrInvalid, "FANLOG_TLS=off")
	}
	start(ctx, t, onlyRESP(Config{Data: data, Roles: public.Roles}, outward{listen(t)})).Close()

	file, err := loadText(t, "tls: off\nusers: [{name: ana, role: admin}]")
	succeed(t, err)
	succeed(t, try(file))
	for _, config := range []Config{{}, public} {
		_, err := Start(ctx, onlyRESP(Config{Data: data, Roles: config.Roles}, outward{listen(t)}))
		expectError(t, err, api.ErrInvalid, "FANLOG_TLS=off")
	}
}

func TestLoginsInAClusterNeedTLSBetweenItsNodes(t *testing.T) {
	c, ctx := planNodes(t, "a"), t.Context()
	refuse := func(config Config) {
		t.Helper()
		config.RaftListener = c.ports["a"].lend()
		expectError(t, Run(context.Background(), config), api.ErrInvalid, "--raft-cert")
	}
	required, listed := *c.configs["a"], *c.configs["a"]
	required.Auth, listed.Users = AuthRequired, oneAdmin
	refuse(required)
	refuse(listed)

	c.start("a")
	fill(t, c.running["a"].Broker())
	expectError(t, c.running["a"].Broker().Accounts().CreateUsers(ctx, oneAdmin...), api.ErrInvalid, "--tls off")
	c.stop("a")
	c.configs["a"].TLS = TLSOff
	c.start("a")
	fill(t, c.running["a"].Broker())
	succeed(t, c.running["a"].Broker().Accounts().CreateUsers(ctx, oneAdmin...))
	c.stop("a")
	c.configs["a"].TLS = ""
	refuse(*c.configs["a"])
}
