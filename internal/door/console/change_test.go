package console_test

import (
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/setting"
)

func changeSettings(t *tab) {
	q := t.queue("billing", "orders")
	t.queue("dead")
	t.topic("orders", 1)
	t.flood("orders", 3)
	t.open("queues/billing")
	t.click("button", "Edit the settings")
	for _, row := range setting.Queue {
		t.until(control(row.Path()))
	}
	t.fill("backoff.max", "long\r")
	t.refused("backoff.max", "long", "is not a duration")
	t.fill("backoff.max", "1h")
	t.fill("burst", "5\r")
	t.refused("burst", "5", "without a rate")
	for name, text := range map[string]string{
		"rate": "10/s", "max_attempts": "0", "max_bytes": "1MiB", "max_messages": "2", "overflow": "drop_oldest",
		"match_headers": "tier: gold\ntier: silver", "dead_letter": "queue: dead\non: failed, expired",
	} {
		t.fill(name, text)
	}
	t.click("dialog button", "Save")
	t.see("dialog", "discard the oldest of the 3 unfinished messages")
	t.want("pending before a yes", t.counts(q).Pending, 3)
	t.agree("Discard and save")
	t.see(".facts", "Max bytes1MiB", "Max attemptsno limit")
	c := must(q.Info(t.ctx)).Config
	t.want("the settings", []any{c.Backoff.Max, c.Rate, c.Burst, c.MaxMessages, c.MatchHeaders["tier"], c.DeadLetter.Queue, c.DeadLetter.On},
		"[1h0m0s 10/s 5 2 [gold silver] dead [failed expired]]")

	t.click("button", "Edit the settings")
	for _, name := range []string{"rate", "burst", "max_attempts", "max_messages", "match_headers", "dead_letter"} {
		t.fill(name, "")
	}
	t.agree("Save")
	c = must(q.Info(t.ctx)).Config
	t.want("the defaults", []any{c.Rate, c.Burst, c.MaxAttempts, c.MaxMessages, len(c.MatchHeaders), c.DeadLetter.IsSet()}, "[ 0 5 0 0 false]")

	t.move("topics/orders")
	t.click("button", "Edit the settings")
	for _, row := range setting.Topic {
		t.until(control(row.Path()))
	}
	t.fill("retention", "30d")
	t.fill("config.compression", "zstd")
	t.agree("Save")
	topic := must(must(t.Topic(t.ctx, "orders")).Info(t.ctx)).Config
	t.want("the topic's settings", []any{topic.Retention, topic.Compression}, []any{30 * 24 * time.Hour, "zstd"})

	t.click("nav a", "Topics")
	t.click("button", "New topic")
	t.fill("name", "visits")
	t.fill("partitions", "2\r")
	t.see(".facts", "Partitions2")
	t.click("main button", "Delete")
	t.agree("Delete")
	t.list("tbody a", "orders")
}

func moveOffsets(t *tab) {
	t.topic("orders", 1)
	t.flood("orders", 10)
	g := t.Group("reports")
	must(g.Reset(t.ctx, api.ResetOptions{Topics: []string{"orders"}, To: api.Earliest}))
	t.open("groups/reports")
	t.click("button", "Move offsets")
	t.fill("to", "11\r")
	t.refused("to", "11", "out of range")
	t.fill("to", "latest\r")
	t.see("dialog", "skips 10")
	t.want("after the preview", must(g.Offsets(t.ctx)), api.Offsets{"orders": {0: 0}})
	t.flood("orders", 5)
	t.agree("Move them")
	t.want("after the move", must(g.Offsets(t.ctx)), api.Offsets{"orders": {0: 10}})

	must(g.Join(t.ctx, api.JoinOptions{Topics: []string{"orders"}}))
	t.click("button", "Move offsets")
	t.fill("to", "earliest\r")
	t.click("dialog button", "Move them")
	t.see("dialog .danger", "still has 1 member")
}

func changeAccess(t *tab) {
	token := t.user("boss", api.RoleConfig{Admin: true})
	t.open("roles")
	t.fill("secret", token.Secret+"\r")
	t.click("button", "New role")
	t.fill("name", "device")
	t.fill("publish.except", "devices/$user/#")
	t.fill("quotas.publish_rate", "fast\r")
	t.refused("quotas.publish_rate", "fast", "")
	t.fill("quotas.publish_rate", "10/s")
	t.fill("namespaces", "eu, us")
	t.click("dialog button", "Create")
	t.refused("namespaces", "eu, us", "one a line")
	t.fill("namespaces", "")
	t.agree("Create")
	t.see(".facts", "devices/$user/#")
	t.fill("user", "d1")
	t.fill("name", "devices/d1/state\r")
	t.see(".notice", "Allowed.")
	t.fill("name", "devices/d2/state\r")
	t.see(".notice", "Refused. The publish rule")
	t.click("main button", "Edit")
	t.fill("consume", "inbox")
	check(t.Accounts().SetRole(t.ctx, "device", api.RoleConfig{Groups: []string{"theirs"}}))
	t.agree("Save")
	role := must(t.Accounts().Role(t.ctx, "device"))
	t.want("both changes", [][]string{role.Consume, role.Groups}, "[[inbox] [theirs]]")

	t.click("nav a", "Users")
	t.click("button", "New user")
	t.fill("name", "d1\r")
	t.refused("role", "", "needed")
	t.fill("role", "device")
	t.agree("Create")
	t.click("button", "New token")
	t.fill("label", "factory\r")
	t.until(`document.querySelector('dialog .value')?.textContent.length > 20`)
	t.click("dialog header button", "Close")
	t.until(`document.activeElement.textContent === 'New token'`)
	t.click("button", "Revoke factory")
	t.agree("Revoke")
	t.want("tokens", len(must(t.Accounts().User(t.ctx, "d1")).Tokens), 0)

	t.click("nav a", "Quotas")
	t.click("main button", "Edit")
	t.fill("stored_bytes", "lots\r")
	t.refused("stored_bytes", "lots", "is not a size")
	t.fill("stored_bytes", "2GiB\r")
	t.see("tbody", "2 GiB")

	t.click("nav a", "Audit trail")
	t.fill("user", "boss")
	t.fill("action", "token\r")
	t.list("tbody .badge", "token.revoke", "token.create")

	// A long trail begins with pages in which nothing matches.
	t.run(`((real) => (window.fetch = async (url, options) =>
		url.startsWith('audit') && !url.includes('cursor=') ? Response.json({events: [], next_cursor: 'older'}) : real(url.replace('cursor=older', ''), options)))(fetch)`)
	t.fill("action", "user.create\r")
	t.list("tbody .badge", "user.create")
}

func lastAdmin(t *tab) {
	accounts := t.Accounts()
	check(accounts.SetRole(t.ctx, "chief", api.RoleConfig{Admin: true}))
	check(accounts.SetRole(t.ctx, "reader", api.RoleConfig{}))
	t.open("users")
	t.click("button", "New user")
	t.fill("role", "reader")
	t.fill("name", "ana\r")
	t.refused("role", "reader", "must be an admin")
	t.fill("role", "chief")
	t.fill("password", "sesame\r")
	t.fill("user", "ana")
	t.fill("secret", "sesame\r")
	t.lack("dialog", "Log in")
	refused := func(verb string) {
		t.Helper()
		t.click("dialog button.solid", verb)
		t.see("dialog", "admin would be left")
		t.click("dialog button", "Cancel")
	}

	t.click("main button", "Delete")
	refused("Delete")
	t.click("main button", "Edit")
	t.fill("role", "reader")
	refused("Save")
	t.click("main a", "chief")
	t.click("main button", "Edit")
	t.click("dialog label", "Admin:")
	refused("Save")
	t.want("still an admin", []any{must(accounts.User(t.ctx, "ana")).Role, must(accounts.Role(t.ctx, "chief")).Admin}, []any{"chief", true})

	check(accounts.CreateUsers(t.ctx, api.UserConfig{Name: "root", Role: api.AdminRole}))
	t.move("users/root")
	t.click("main button", "Delete")
	t.agree("Delete")
	t.list("tbody td:first-child a", "ana")
}

func changeSchemas(t *tab) {
	const first, second = `{"type":"object"}`, `{"type":"string"}`
	t.open("schemas")
	t.click("button", "New subject")
	t.fill("subject", "orders")
	t.fill("schema", first)
	t.agree("Register")
	t.click("button", "New version")
	t.fill("schema", second)
	t.click("dialog button", "Register")
	t.refused("schema", second, "")
	t.click("dialog button", "Cancel")
	t.click("button", "Edit the settings")
	t.fill("compatibility", "NONE")
	t.agree("Save")
	t.click("button", "New version")
	t.fill("schema", second)
	t.agree("Register")
	t.see(".value", "string")
	t.click("tbody a", "Version 1")
	t.see(".value", "object")
	t.click("button", "Delete version")
	t.agree("Delete")

	t.click("nav a", "Schemas")
	t.click("button", "New subject")
	t.fill("schema", first)
	t.fill("subject", "..\r")
	t.refused("subject", "..", "cannot be")
	t.fill("subject", "orders\r")
	t.refused("subject", "orders", "already exists")
	t.want("versions", must(t.Schemas().Versions(t.ctx, "orders")), []int{2})
}
