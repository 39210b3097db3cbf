package console_test

import (
	"fmt"
	"strings"

	"github.com/fanlog/fanlog/api"
)

func (t *tab) firstRow(name string) {
	t.Helper()
	t.until(fmt.Sprintf(`document.querySelector('tbody a')?.textContent === %q`, name))
}

func pages(t *tab) {
	q := t.queue("billing", "orders")
	t.flood("orders", 21)
	for range 21 {
		t.failNext(q, "", "no")
	}
	t.open("queues/billing")
	t.click("footer button", "Next")
	t.list("tbody button", "orders")
	t.click("tbody button", "orders")
	t.click("dialog button", "Retry")
	t.until(`document.querySelectorAll('tbody button').length === 20`)
	t.lack("footer", "Page 2")

	for i := range 60 {
		t.queue(fmt.Sprintf("q%02d", i))
	}
	t.move("queues")
	t.click("footer button", "Next")
	t.click("tbody a", "q55")
	t.see("h1", "q55")
	t.run("history.back()")
	t.see("footer", "Page 2 of 2")
	t.firstRow("q49")
}

func groupsOfATopic(t *tab) {
	t.topic("orders", 1)
	t.topic("other", 1)
	t.flood("orders", 50)
	for i := range 31 {
		must(t.Group(fmt.Sprint("a", i)).Reset(t.ctx, api.ResetOptions{Topics: []string{"other"}, To: api.Earliest}))
	}
	must(t.Group("zebra").Join(t.ctx, api.JoinOptions{Topics: []string{"orders"}}))
	t.open("topics/orders")
	t.click("tbody a", "zebra")
	t.click("tbody a", "orders · 0")
	t.until(`document.querySelector('#reader td')?.textContent === '0'`)
}

func sortAndSearch(t *tab) {
	for i := range 60 {
		t.queue(fmt.Sprintf("a%02d", i))
	}
	t.queue("x-old", "old")
	t.flood("old", 1)
	t.queue("y-long", "long")
	t.flood("long", 9)
	failing := t.queue("z-failing", "failing")
	t.flood("failing", 1)
	t.failNext(failing, "", "no")
	t.open("queues")
	t.firstRow("a00")
	for column, first := range map[string]string{"Backlog": "y-long", "Oldest": "x-old", "Failed": "z-failing"} {
		t.click("th button", column)
		t.firstRow(first)
	}
	t.publish(api.Message{Queue: "a42"})
	t.click("th button", "In")
	t.firstRow("a42")
	t.fill("find", "LON")
	t.list("tbody a", "y-long")

	t.topic("orders", 1)
	t.flood("orders", 5)
	for name, offset := range map[string]int64{"ahead": 5, "behind": 1} {
		must(t.Group(name).Reset(t.ctx, api.ResetOptions{Offsets: api.Offsets{"orders": {0: offset}}}))
	}
	t.click("nav a", "Groups")
	t.list("tbody a", "ahead", "behind")
	t.click("th button", "Lag")
	t.list("tbody a", "behind", "ahead")
	t.fill("find", "hea")
	t.list("tbody a", "ahead")
}

func searchAQueue(t *tab) {
	q, later := t.queue("billing", "orders/#"), t.queue("later")
	t.publish(api.Message{Topic: "orders/failed", Key: []byte("it's")})
	t.failNext(q, "", "no")
	t.publish(api.Message{Topic: "orders/gold", Headers: api.Headers{{Key: "tier", Value: "gold"}}})
	t.publish(api.Message{Topic: "orders/sale", Value: []byte("50% off")})
	t.publish(api.Message{Topic: "orders/plain", Value: []byte("50 on, 1 off")})
	t.open("queues/billing?state=pending")
	t.click("summary", "Search")
	t.fill("where", "a = \r")
	t.refused("where", "a = ", "")
	t.fill("where", "")
	t.fill("key", "it's\r")
	t.click("button", "Look in every state")
	t.list("tbody button", "orders/failed")
	t.click("button", "Retry these")
	t.see("dialog", "Retry 1 failed message?")
	t.agree("Retry")

	t.fill("key", "")
	t.fill("header", "tier: gold\r")
	t.list("tbody button", "orders/gold")
	t.click("button", "Move these")
	t.fill("to", "nowhere\r")
	t.refused("to", "nowhere", "nowhere")
	t.fill("to", "later")
	t.agree("Move")

	t.fill("header", "")
	t.fill("topic", "orders/")
	t.fill("content", "50% off\r")
	t.list("tbody button", "orders/sale")
	t.click("button", "Purge these")
	t.agree("Purge")
	t.want("pending in both, and failed", []int64{t.counts(q).Pending, t.counts(later).Pending, t.counts(q).Failed}, []int{2, 1, 0})
}

func groupFailures(t *tab) {
	q := t.queue("billing", "orders")
	t.flood("orders", 3)
	for _, reason := range []string{"order 10001 not found", "timeout", "order 10002 not found"} {
		t.failNext(q, "", reason)
	}
	t.open("queues/billing")
	t.list(".errors li", "order * not found2", "timeout1")
	t.click(".errors button", "order *")
	t.list("td.note", "order 10001 not found", "order 10002 not found")
	t.click("button", "Retry these")
	t.agree("Retry")
	t.list(".errors li", "timeout1")
	t.want("pending", t.counts(q).Pending, 2)
}

func searchATopic(t *tab) {
	t.topic("orders", 3)
	t.flood("orders", 200)
	t.publish(api.Message{Topic: "orders/a", Partition: new(0), Value: []byte("a needle")})
	t.publish(api.Message{Topic: "orders/b", Partition: new(2), Value: []byte("needles"), Key: []byte("k")})
	t.open("topics/orders")
	t.click("summary", "Search")
	t.fill("content", "needle\r")
	t.list("#reader tbody button", "orders/a", "orders/b")
	t.see("#reader footer", "2 messages in 3 partitions")
	t.fill("key", "k\r")
	t.list("#reader tbody button", "orders/b")

	t.move("topics/orders?topic=orders")
	seen := map[string]bool{}
	for page, rows := range []int{100, 100, 2} {
		t.see("#reader footer", fmt.Sprint("Page ", page+1))
		t.lack("#reader", "Searching")
		offsets := strings.Split(t.run(`[...document.querySelectorAll('#reader td[data-label=Offset]')].map((e) => e.textContent)`), ",")
		t.want("rows", len(offsets), rows)
		for _, offset := range offsets {
			seen[offset] = true
		}
		t.click("#reader button", "Next")
	}
	t.want("different messages", len(seen), 202)

	for i := range 30 {
		t.topic(fmt.Sprintf("a%02d-Events", i), 1)
	}
	t.topic("a00-Aside", 1)
	t.move("topics")
	t.see("tbody", "Aside")
	t.fill("find", "events")
	t.lack("tbody", "Aside") // or the search could apply after the click, and turn back to page 1
	t.click("button", "Next")
	t.see("tbody", "a20-", "a29-")
	t.lack("tbody", "orders")
	t.fill("find", "der")
	t.list("tbody a", "orders")
}
