package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/chromedp/chromedp"

	"github.com/fanlog/fanlog/api"
)

func schedules(t *tab) {
	q := t.queue("reports", "reports/#")
	t.open("schedules")
	t.click("button", "New schedule")
	t.fill("name", "nightly")
	t.fill("topic", "reports/daily")
	t.fill("cron", "61 2 * * *\r")
	t.refused("cron", "61 2 * * *", "61")
	t.fill("cron", "30 2 * * *\r")
	t.until(`[...document.querySelectorAll('.timeline time')].filter((e) => e.textContent.endsWith('02:30:00')).length === 5`)
	t.click("main button", "Edit")
	t.fill("value", "full")
	t.agree("Save")
	t.click("button", "Run now")
	t.agree("Run")
	t.want("published", string(must(q.Browse(t.ctx, api.BrowseOptions{})).Messages[0].Value), "full")
	t.click("main button", "Pause")
	t.see("main", "None while it is paused")
	t.click("nav a", "Schedules")
	t.see("tbody", "nightly paused")
}

func webhooks(t *tab) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no such parcel", http.StatusGone) }))
	defer endpoint.Close()
	t.queue("plain")
	must(t.CreateQueue(t.ctx, "shipments", api.QueueConfig{Filters: []string{"shipped"}, Push: api.Push{URL: endpoint.URL, Secret: "hush-hush"}}))
	t.flood("shipped", 1)
	t.open("webhooks")
	t.list("tbody a", "shipments")
	t.see("tbody", endpoint.URL, "410")
	t.click("tbody a", "shipments")
	t.see(".answers", "410")
	t.see("main", "no such parcel")
}

func tenants(t *tab) {
	must(t.CreateQueue(t.ctx, "reports", api.QueueConfig{Filters: []string{"jobs/#"}, FairBy: "level:2"}))
	t.flood("jobs/small", 1)
	t.flood("jobs/large", 7)
	t.open("queues/reports")
	t.list("td[data-label=Tenant]", "large", "small")
	t.list("td[data-label=Pending]", "7", "1")
}

func deadLetters(t *tab) {
	dead := t.queue("dead")
	t.publish(api.Message{Queue: "dead", Topic: "unrelated"})
	q := must(t.CreateQueue(t.ctx, "billing", api.QueueConfig{Filters: []string{"orders"}, DeadLetter: api.DeadLetter{Queue: "dead"}}))
	t.flood("orders", 1)
	t.failNext(q, "", "card declined")
	t.open("deadletters")
	t.list("td[data-label=Sent]", "1")
	t.click("tbody a", "See them")
	t.list("td.note", "Dead letter of billing: card declined")
	t.click("button", "Move these")
	t.agree("Move")
	t.want("pending in both", []int64{t.counts(q).Pending, t.counts(dead).Pending}, []int{1, 1})
}

func exchanges(t *tab) {
	t.queue("billing")
	t.open("exchanges")
	t.click("button", "New exchange")
	t.fill("name", "amq.direct\r")
	t.refused("name", "amq.direct", "already exists")
	t.fill("type", "topic")
	t.fill("name", "events\r")
	t.click("main button", "Bind")
	t.fill("key", "orders.*")
	t.fill("to", "biling\r")
	t.refused("to", "biling", "biling")
	t.fill("to", "billing\r")
	t.see("tbody", "billingorders.*")
	t.want("bindings", len(must(t.Exchanges().Bindings(t.ctx, "events"))), 1)
	t.click("tbody button", "Unbind")
	t.agree("Unbind")
	t.see(".empty", "No bindings")

	t.open("exchanges/amq.headers")
	t.click("main button", "Bind")
	t.fill("arguments", "x-match: some")
	t.fill("to", "billing\r")
	t.refused("arguments", "x-match: some", "any-with-x")
}

func retained(t *tab) {
	for _, topic := range []string{"rooms/1/lamp", "rooms/2/lamp", "rooms/2/door"} {
		t.publish(api.Message{Topic: topic, Value: []byte("on"), Retain: true})
	}
	t.open("retained")
	t.see("tbody", "door")
	t.fill("filter", "rooms/+/lamp\r")
	t.list("tbody .link", "rooms/1/lamp", "rooms/2/lamp")
	t.click("tbody button", "Delete that of rooms/1/lamp")
	t.agree("Delete")
	t.list("tbody .link", "rooms/2/lamp")
	t.want("left", len(must(t.Retained(t.ctx, api.RetainedOptions{})).Messages), 2)
}

// history gives the page a day's answer, which a broker would take a day to gather. The broker must still accept the query.
func history(t *tab) {
	t.queue("billing")
	t.open("")
	t.see(".history", "No history yet")
	t.run(`((real) => (window.fetch = async (url, options) => {
		const response = await real(url, options);
		if (!response.ok || !url.includes('span=24h')) return response;
		const backlog = url.includes('queue=billing') ? 10 : 20;
		return Response.json({points: Array.from({length: 144}, (_, i) =>
			({time: new Date(Date.now() - (144 - i) * 600e3).toISOString(), published: i, received: i, completed: i, backlog: i * backlog, lag: 0}))});
	}))(fetch)`)
	t.click(".choices button", "Day")
	t.see(".legend", "Published143/s", "Unfinished2,860")
	t.move("queues/billing")
	t.click(".choices button", "Day")
	t.see(".legend", "Unfinished1,430")
	t.until(`document.querySelector('.plot .line').getAttribute('d').split('L').length === 144`)
	x, y := t.locate(".plot", "Backlog")
	t.ok(chromedp.Do(t.chromium(), chromedp.MouseEvent("mouseMoved", x, y)))
	t.see(".legend", "Unfinished7")
}

func flow(t *tab) {
	for i := range 300 {
		t.queue(fmt.Sprint("device-", i), fmt.Sprintf("a%d/#", i), fmt.Sprintf("b%d/#", i))
	}
	t.topic("orders", 1)
	t.queue("billing", "orders/#")
	must(t.Group("reports").Join(t.ctx, api.JoinOptions{Topics: []string{"orders"}}))
	t.flood("orders", 7)
	t.open("flow?by=backlog")
	t.see("a.node", "billing", "backlog 7", "lag 7")
	t.see("footer", "12 of 301 queues")
	t.see(".sources", "orders/…", "others")
	t.until(`((boxes) => boxes.length <= 44 && boxes.every((a) => boxes.every((b) => a === b || a.right <= b.left || b.right <= a.left || a.bottom <= b.top || b.bottom <= a.top)))(
		[...document.querySelectorAll('.node')].map((e) => e.getBoundingClientRect()))`)
	t.flood("a299/x", 3)
	t.click(".choices button", "Busiest")
	t.see("a.node", "device-299")
	t.until(`document.querySelector('path.moving')`)
	t.fill("find", "device-42")
	t.list("ol:not(.sources) a.node strong", "device-42")
	t.click("a.node", "device-42")
	t.see("h1", "device-42")
}

func flowSources(t *tab) {
	t.topic("orders", 2)
	t.queue("billing", "orders/#")
	t.queue("mail")
	for _, name := range []string{"events", "front"} {
		check(t.Exchanges().Ensure(t.ctx, name, api.ExchangeConfig{}))
	}
	check(t.Exchanges().Bind(t.ctx, "events", api.Binding{Queue: "mail", Key: "signup"}))
	check(t.Exchanges().Bind(t.ctx, "front", api.Binding{Exchange: "events"}))
	t.open("flow?by=backlog")
	t.see(".sources", "eventsexchangeby signup · from front")
	t.until(`performance.getEntriesByType('resource').some((e) => e.name.endsWith('/topics/orders'))`)
	t.flood("orders", 50)
	t.until(`/^orders\/…[1-9][\d,.]*\/s/.test(document.querySelector('.sources').textContent)`)
	t.press(".sources a", "events")
	t.see("h1", "events")
}
