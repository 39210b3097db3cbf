package console_test

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

// serveTLS uses the certificate that the standard library has for tests.
func (t *tab) serveTLS() {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	pair, path := donor.TLS.Certificates[0], filepath.Join(t.TempDir(), "pair.pem")
	check(os.WriteFile(path, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...), 0o600))
	t.origin = "https://" + t.serve(server.Config{TLSCert: path, TLSKey: path}).HTTPAddr()
}

func limitedUser(t *tab) {
	t.serveTLS()
	for _, name := range []string{"mine", "watched", "theirs"} {
		must(t.Namespace("acme").CreateQueue(t.ctx, name, api.QueueConfig{}))
	}
	must(t.Namespace("acme").Publish(t.ctx, api.Message{Queue: "watched", Topic: "job"}))
	t.user("ana", api.RoleConfig{Namespaces: []string{"acme"}, Queues: []string{"mine"}, Consume: []string{"watched"}, Quotas: api.Quotas{Queues: 9}})
	check(t.Accounts().SetUsers(t.ctx, api.UserConfig{Name: "ana", Password: "sésame"}))

	t.open("")
	t.fill("user", "ana")
	t.fill("secret", "guess\r")
	t.refused("secret", "guess", "wrong")
	t.fill("secret", "sésame\r")
	t.see(".heading", "2 queues ·")
	t.see(".namespace", "acme")
	t.see(".history", "History of your queues and groups", "Received", "Your queues0 of 9")
	t.click(".choices button", "Day")
	t.until(`performance.getEntriesByType('resource').some((e) => e.name.endsWith('sum=true&span=24h') && e.responseStatus === 200)`)
	t.list("nav a", "Overview", "Flow", "Queues", "Publish", "Look up", "Dead letters", "Schedules", "Webhooks", "Quotas")
	t.click("nav a", "Queues")
	t.list("tbody a", "mine", "watched")
	t.click("tbody a", "mine")
	t.see("main button", "Pause")
	t.move("queues/watched?ns=acme")
	t.click("tbody button", "job")
	t.see("dialog", "Where did it go?")
	for _, refused := range []string{"Pause", "Delete", "Edit", "Purge", "Move"} {
		t.lack("button", refused)
	}
	t.move("users?ns=acme")
	t.see(".empty", "Your role has no use of this page")
	t.move("queues?ns=other")
	t.click(".empty a", "Go to “acme”")
	t.see(".heading", "2 queues ·")

	t.click("button", "Log out")
	t.fill("secret", must(t.Accounts().CreateToken(t.ctx, "root", "")).Secret+"\r")
	t.see(".account", "root")
	t.see(".namespace", "default")
}

func endedLogin(t *tab) {
	q := t.queue("billing")
	token := t.user("ana", api.RoleConfig{Queues: []string{"*"}})
	t.open("queues/billing")
	t.fill("secret", token.Secret+"\r")
	t.click("button", "Edit the settings")
	t.fill("max_attempts", "17")
	check(t.Accounts().RevokeToken(t.ctx, "ana", token.ID))
	t.refresh()
	t.see("dialog", "Your login has ended")
	t.ok(t.browser.key("\x1b"))
	t.fill("secret", must(t.Accounts().CreateToken(t.ctx, "ana", "")).Secret+"\r")
	t.lack("dialog", "Your login has ended")
	t.agree("Save")
	t.want("what was typed before", must(q.Info(t.ctx)).Config.MaxAttempts, 17)
}
