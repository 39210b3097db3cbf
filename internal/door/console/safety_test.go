package console_test

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"strings"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

func commandsAreSafe(t *tab) {
	const name = `-pay'; echo $(id) "x"`
	must(t.Namespace("staging").CreateQueue(t.ctx, name, api.QueueConfig{}))
	t.open("queues?ns=staging")
	t.click("tbody a", name)
	t.see(".command", "queue peek")
	t.until(`[...document.querySelectorAll('.command')].every((e) => e.textContent.includes('--server=` + t.origin + ` --namespace=staging'))`)
	t.lack(".command", " work ")
	if shell, err := exec.LookPath("sh"); err == nil {
		line := t.run(matching(".command code", "queue peek") + ".textContent")
		words := must(exec.Command(shell, "-c", `fanlog() { printf '%s\n' "$@"; }; `+line).Output())
		t.want("the words", string(words), strings.Join([]string{"queue", "peek", "--server=" + t.origin, "--namespace=staging", "--", name, ""}, "\n"))
	}
}

func concurrentEdits(t *tab) {
	q := t.queue("billing", "kept", "removed")
	t.open("queues/billing")
	t.click("button", "Edit the filters")
	t.fill("filters", "kept\nmine")
	check(q.AddFilter(t.ctx, "theirs"))
	t.agree("Save")
	t.list(".chip", "kept", "mine", "theirs")

	t.click("button", "Edit the settings")
	t.fill("lease", "1m")
	check(q.Alter(t.ctx, func(c *api.QueueConfig) error {
		c.Lease, c.MaxAttempts = 2*time.Minute, 9
		return nil
	}))
	t.click("dialog button", "Save")
	t.refused("lease", "1m", "changed this to “2m”")
	t.want("the lease after a conflict", must(q.Info(t.ctx)).Config.Lease, 2*time.Minute)
	t.agree("Save")
	config := must(q.Info(t.ctx)).Config
	t.want("lease and attempts", []any{config.Lease, config.MaxAttempts}, []any{time.Minute, 9})
}

func discardOnlyWhatWasAgreed(t *tab) {
	q := t.queue("billing", "orders")
	t.open("queues/billing")
	t.click("main button", "Delete")
	t.see("dialog", "It has no unfinished messages")
	t.flood("orders", 500)
	t.click("dialog button", "Delete")
	t.see("dialog", "this was refused", "500 unfinished messages will be lost")
	t.ok(t.browser.key("\r")) // which cancels
	t.lack("dialog", "")

	t.click("main button", "Purge all")
	t.see("dialog", "Purge 500 pending messages?")
	t.flood("orders", 1)
	t.click("dialog button", "Purge")
	t.see("dialog", "Purge 501 pending messages?")
	t.want("pending", t.counts(q).Pending, 501)
	t.click("dialog label", "Also whatever arrives")
	t.flood("orders", 1)
	t.agree("Purge")
	t.see(".toast", "Purged 502 messages")

	t.click("main button", "Delete")
	t.agree("Delete")
	t.see(".command", "fanlog queue create")
	_, err := q.Info(t.ctx)
	t.want("the queue is gone", errors.Is(err, api.ErrNotFound), true)
}

func deleteOnlyWhatWasShown(t *tab) {
	t.topic("orders", 2)
	t.flood("orders", 3)
	t.open("topics/orders")
	t.click("main button", "Delete")
	t.see("dialog", "Its 3 messages will be lost")
	t.flood("orders", 1)
	t.fill("typed", "orders\r")
	t.see("dialog", "this was refused", "Its 4 messages will be lost")
	t.fill("typed", "orders\r")
	t.see(".empty", "No created topics")

	staging := t.Namespace("staging")
	must(staging.CreateTopic(t.ctx, "events", api.TopicConfig{}))
	t.move("namespaces")
	t.click("tbody button", "Delete staging")
	t.see("dialog", "0 queues", "stores 0 B")
	must(staging.Publish(t.ctx, api.Message{Topic: "events"}))
	t.fill("typed", "staging\r")
	t.see("dialog", "this was refused")
	t.want("namespaces", must(t.Namespaces(t.ctx)), "[default staging]")
	t.fill("typed", "staging\r")
	t.list("tbody a", "default")
}

// lastMomentEdits has someone else's change arrive between the console's last look and its write.
func lastMomentEdits(t *tab) {
	check(t.Accounts().SetRole(t.ctx, "device", api.RoleConfig{}))
	must(t.Schedules().Set(t.ctx, "nightly", api.ScheduleConfig{Cron: "@daily", Message: api.Message{Topic: "a"}}))
	t.open("")
	for _, edit := range []struct{ place, field, mine, theirs, shown string }{
		{"roles/device", "groups", "mine", `{"groups": ["theirs"]}`, "theirs"},
		{"quotas", "queues", "5", `{"queues": 7}`, "7"},
		{"schedules/nightly", "cron", "@hourly", `{"cron": "@weekly", "message": {"topic": "a"}}`, "@weekly"},
	} {
		t.move(edit.place)
		t.click("main button", "Edit")
		t.fill(edit.field, edit.mine)
		t.run(fmt.Sprintf(`((real) => (window.fetch = async (url, options) => {
			if (options.method === 'PUT') await (window.fetch = real)(url, {method: 'PUT', body: %s});
			return real(url, options);
		}))(fetch)`, script(edit.theirs)))
		t.click("dialog button", "Save")
		t.refused(edit.field, edit.mine, "changed this to “"+edit.shown+"”")
		t.agree("Save")
		t.see("main", edit.mine)
	}
}

func purgeTooLate(t *tab) {
	q := t.queue("billing", "orders")
	t.flood("orders", 1)
	t.open("queues/billing")
	t.click("tbody button", "orders")
	t.click("dialog button", "Purge")
	check(q.Complete(t.ctx, must(q.Pull(t.ctx, api.PullOptions{}))[0].Receipt))
	t.agree("Purge")
	t.see(".toast", "Already completed.")
	t.want("kept as completed", t.counts(q).Completed, 1)
}

// doubleClick lets the broker answer between the two clicks, as it does for a person.
func doubleClick(t *tab) {
	twice := func(button, selector, outcome string) {
		t.Helper()
		x, y := t.locate("main button", button)
		t.ok(t.browser.click(x, y))
		t.see(selector, outcome)
		t.lack("[aria-busy=true]", "")
		t.ok(chromedp.Do(t.chromium(), chromedp.MouseClickXY(x, y, chromedp.ClickCount(2))))
		t.lack("[aria-busy=true]", "")
	}
	q := t.queue("billing", "orders")
	t.open("publish?topic=orders")
	twice("Publish", ".facts", "1 queue")
	t.move("queues/billing")
	twice("Pause", "main button", "Resume")
	info := must(q.Info(t.ctx))
	t.want("messages and pause", []any{info.Counts.Pending, info.Paused}, []any{1, true})
}

func focusFollows(t *tab) {
	q := t.queue("billing", "#")
	t.flood("first", 1)
	t.flood("second", 1)
	t.flood("third", 1)
	t.open("queues/billing")
	t.focus("tbody button", "second")
	must(q.Pull(t.ctx, api.PullOptions{}))
	t.refresh()
	t.list("tbody button", "second", "third")
	t.ok(t.browser.key("\r"))
	t.list("dialog h2", "second")

	s := must(server.Start(t.ctx, server.Config{Memory: true, HTTP: "0", RESP: "0", MQTT: server.Off, Kafka: server.Off, AMQP: server.Off}))
	defer s.Close()
	t.use(s)
	var clients [3]net.Conn
	for i := range clients {
		clients[i] = must(net.Dial("tcp", s.RESPAddr()))
		defer clients[i].Close()
		must(clients[i].Write([]byte("PING\r\n")))
		must(clients[i].Read(make([]byte, 16)))
	}
	chosen := clients[1].LocalAddr().String()
	t.open("connections")
	t.focus("tbody button", chosen)
	clients[0].Close()
	t.refresh()
	t.lack("tbody", clients[0].LocalAddr().String())
	t.ok(t.browser.key("\r"))
	t.see("dialog h2", chosen)
	t.agree("Disconnect")
	t.list("tbody small", clients[2].LocalAddr().String())
}

func errorAboveTheDrawer(t *tab) {
	q := t.queue("billing", "orders")
	t.flood("orders", 1)
	t.failNext(q, "", "no")
	t.open("queues/billing")
	t.click("tbody button", "orders")
	t.see("dialog button", "Retry")
	check(t.DeleteQueue(t.ctx, "billing", api.DeleteQueueOptions{}))
	t.click("dialog button", "Retry")
	t.locate(".toast.danger", "billing") // which nothing may cover
}

func missingThings(t *tab) {
	t.queue("billing")
	t.open("queues/billing")
	t.see("h1", "billing")
	check(t.DeleteQueue(t.ctx, "billing", api.DeleteQueueOptions{}))
	t.refresh()
	t.see(".empty", "There is no queue “billing” in “default”")
	t.move("topics/ordres")
	t.see(".empty", "There is no topic “ordres”")
	t.move("queues?ns=stagign")
	t.click(".notice a", "See those that exist")
	t.see(".notice", "There is no namespace “stagign”")
	t.see("tbody", "default")
}
