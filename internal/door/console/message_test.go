package console_test

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/fanlog/fanlog/api"
)

func retryAFailure(t *tab) {
	q := t.queue("billing", "orders/#")
	t.publish(api.Message{Topic: "orders/eu", Key: []byte("123"), Value: []byte(`{"id":123}`)})
	t.failNext(q, "worker-1", "card declined")

	t.open("")
	t.see(".items", "1 failed")
	t.click(".items a", "billing")
	t.click("tbody button", "orders/eu")
	t.see("dialog pre.notice", "card declined")
	t.see("dialog .timeline", "worker-1")
	t.click("dialog a", "Where did it go?")
	t.see(".halves h2 .badge", "failed")
	t.click("main button", "Retry")
	t.see(".halves h2 .badge", "pending")

	check(q.Complete(t.ctx, must(q.Pull(t.ctx, api.PullOptions{}))[0].Receipt))
	t.refresh()
	t.see(".halves h2 .badge", "completed")
}

func markupStaysText(t *tab) {
	markup := func(where string) string { return "<img src=x class=injected title=" + where + ">&amp;" }
	name, topic := markup("queue")+"/%?#", "pages/"+markup("topic")
	t.topic("pages", 1)
	must(t.Group(markup("group")).Join(t.ctx, api.JoinOptions{Topics: []string{"pages"}, ClientID: markup("client")}))
	must(t.Schedules().Set(t.ctx, markup("schedule"), api.ScheduleConfig{Cron: "@yearly", Message: api.Message{Topic: topic}}))
	q := must(t.CreateQueue(t.ctx, name, api.QueueConfig{Filters: []string{topic}, Syntax: api.SyntaxExact}))
	message := api.Message{
		Topic: topic, Key: []byte(markup("key")), Value: []byte(markup("value")), From: markup("from"), Retain: true,
		Headers: api.Headers{{Key: markup("header"), Value: markup("header value")}},
	}
	id := t.publish(message)
	t.failNext(q, markup("consumer"), markup("error"))
	shows := func(parts ...string) {
		t.Helper()
		for _, part := range parts {
			t.see("body", markup(part))
		}
		t.lack(".injected", "")
	}

	t.open("")
	shows("queue")
	t.move("queues")
	shows("queue", "topic")
	t.press("tbody a", name)
	t.press("tbody button", topic)
	shows("queue", "topic", "key", "value", "from", "header", "header value", "consumer", "error")
	for place, parts := range map[string][]string{
		"lookup?id=" + id.String():                {"queue", "topic", "key", "value", "header", "error"},
		"routing?topic=" + url.QueryEscape(topic): {"queue", "topic"},
		"flow?by=backlog":                         {"queue", "group"},
		"schedules":                               {"schedule", "topic"},
		"retained":                                {"topic", "value"},
		"audit":                                   {"queue", "schedule"},
	} {
		t.move(place)
		shows(parts...)
	}
	t.move("topics/pages")
	shows("topic", "value", "group")
	t.press("tbody a", markup("group"))
	shows("client")
	t.move("tail")
	t.see(".badge", "live")
	t.publish(message)
	shows("topic", "value")
	if _, enforces := t.browser.(chromium); enforces { // were a script to slip, the browser would stop it
		t.until(`(() => { try { document.createElement('p').innerHTML = '<b>' } catch { return true } })()`)
	}
}

func valuesAreExact(t *tab) {
	t.queue("all", "#")
	t.open("")
	for value, shown := range map[string]string{
		`{"n":12345678901234567890,"s":"a,\"{","e":[]}`: "{\n  \"n\": 12345678901234567890,\n  \"s\": \"a,\\\"{\",\n  \"e\": []\n}",
		"\xff\x00\x01":        "ff 00 01",
		"right\u202etfel\x1b": `right\u202etfel\u001b`,
	} {
		t.move("lookup?id=" + t.publish(api.Message{Topic: "a", Value: []byte(value)}).String())
		t.list(".value", shown)
	}
}

func makeAndPublish(t *tab) {
	t.open("queues?ns=eu")
	t.click("button", "New queue")
	t.fill("name", "billing")
	t.fill("filters", "a/#/b")
	t.click("dialog button", "Create")
	t.refused("filters", "a/#/b", "a/#/b")
	t.fill("filters", "orders/*")
	t.agree("Create")
	t.see(".chip", "orders/*")

	t.click("nav a", "Routing")
	t.fill("topic", "users/1")
	t.see(".items", "No filter matches")
	t.fill("topic", "orders/1")
	t.see(".items", `Filter "orders/*" matches`)
	t.click("main a", "Publish one")
	t.fill("value", "hello")
	t.fill("headers", "tier gold")
	t.fill("deliver_after", "soon\r")
	t.refused("headers", "tier gold", "write key: value")
	t.fill("headers", "tier: gold")
	t.click("form button", "Publish")
	if text := t.refused("deliver_after", "soon", "is not a duration"); strings.Contains(text, "messages[") || strings.Contains(text, "_") {
		t.Errorf("the error has the API's names: %s", text)
	}
	t.fill("deliver_after", "\r")
	t.see(".facts", "1 queue")
	got := must(must(t.Namespace("eu").Queue(t.ctx, "billing")).Browse(t.ctx, api.BrowseOptions{})).Messages[0]
	t.want("the message", []any{got.Topic, string(got.Value), got.Headers.Get("tier")}, []string{"orders/1", "hello", "gold"})
}

func routeToFullQueues(t *tab) {
	full := func(name string, overflow api.Overflow) {
		must(t.CreateQueue(t.ctx, name, api.QueueConfig{Filters: []string{"both", name}, MaxMessages: 1, Overflow: overflow}))
		t.flood(name, 1)
	}
	full("drops", api.OverflowDropNewest)
	full("rejects", api.OverflowReject)
	t.open("routing?topic=drops")
	t.see(".card", "It would be dropped byfulldrops", "It would reachPublish oneNobody")
	t.fill("topic", "both")
	t.see(".card", "The publish would be refused", "fullrejects")
	t.lack("h2", "It would reach")
}

func readFromATime(t *tab) {
	t.topic("orders", 1)
	start := time.Now().Truncate(time.Minute).Add(-time.Hour)
	for i := range 30 {
		t.publish(api.Message{Topic: "orders", Timestamp: start.Add(time.Duration(i) * time.Minute)})
	}
	first := func(offset string) {
		t.Helper()
		t.until(`document.querySelector('#reader td')?.textContent === '` + offset + `'`)
	}
	t.open("topics/orders")
	first("10")
	t.see("#reader small", "Asia/")
	t.fill("from", t.run(`document.querySelectorAll('#reader time')[5].textContent`)+"\r")
	first("15")
	t.click("footer button", "Earlier")
	first("0")
	t.fill("from", "2026-02-30 10:00\r")
	t.refused("from", "2026-02-30 10:00", "is not a time")
	t.fill("from", "99\r")
	t.refused("from", "99", "from 0 to 30")
}

func largeMessages(t *tab) {
	t.queue("large", "large")
	value := bytes.Repeat([]byte("0123456789abcdef"), 1<<16)
	var id api.ID
	for i := range 5 {
		id = t.publish(api.Message{Topic: "large", Key: fmt.Appendf(nil, "customer/europe/germany/berlin/%d", i), Value: value, Priority: 7, TTL: time.Hour})
	}
	t.open("queues/large")
	t.see("tbody td", "berlin/0", "berlin/4", "…")
	fetched := `performance.getEntriesByType('resource').filter((e) => e.name.includes('/ns/')).reduce((sum, e) => sum + e.decodedBodySize, 0)`
	t.until(fetched + " > 5000 && " + fetched + " < 200000")

	t.click("tbody tr:last-child button", "large")
	t.see("dialog .facts", "Priority7", "TTL1h")
	folder := t.TempDir()
	must(chromedp.Call(t.chromium(), cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder, EventsEnabled: new(true)}))
	progress := chromedp.Events(t.chromium(), cdpbrowser.DownloadProgress)
	t.click("dialog button", "Download")
	for event, err := range progress {
		if err != nil || event.State != "inProgress" {
			break
		}
	}
	t.want("the download is the value", bytes.Equal(must(os.ReadFile(filepath.Join(folder, id.String()+".bin"))), value), true)
}

func tailOutlastsAPublish(t *tab) {
	t.open("tail?filter=orders/%23")
	t.see(".badge", "live")
	t.click("nav a", "Publish")
	t.fill("value", "while away")
	t.fill("topic", "orders/1\r")
	t.see(".facts", "1 subscription")
	t.click("nav a", "Live tail")
	t.see("tbody", "while away")
	t.focus("main button", "Stop")
	t.ok(t.browser.key("\t"))
	t.see(".badge", "paused")
	t.fill("filter", "a/#/b\r")
	t.refused("filter", "a/#/b", "a/#/b")
}
