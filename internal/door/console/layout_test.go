package console_test

import (
	"fmt"

	"github.com/chromedp/chromedp"

	"github.com/fanlog/fanlog/api"
)

func phone(t *tab) {
	t.ok(chromedp.Do(t.chromium(), chromedp.EmulateViewport(390, 700)))
	defer func() { check(chromedp.Do(t.chromium(), chromedp.EmulateViewport(1280, 900))) }()
	t.topic("orders", 12)
	t.queue("billing", "orders")
	t.publish(api.Message{Topic: "orders", Key: []byte("order-7"), Partition: new(1)})
	must(t.Group("reports").Join(t.ctx, api.JoinOptions{Topics: []string{"orders"}}))
	t.open("")
	for place, labels := range map[string][]string{"queues/billing": {"Key", "Time"}, "queues": {"Oldest"}, "groups": {"Lag"}} {
		t.move(place)
		for _, label := range labels {
			t.locate(fmt.Sprintf("td[data-label=%s]", label), "")
		}
		t.until("document.documentElement.scrollWidth <= innerWidth")
	}
	t.move("flow?by=backlog")
	t.locate(".sources .node", "orders/…")
	t.move("topics/orders")
	t.see("#reader footer", "Partition 1")
	t.click("tbody button", "Read partition 0")
	t.see("#reader footer", "Partition 0")
	t.until(`Math.abs(document.getElementById('reader').getBoundingClientRect().top) < innerHeight / 2`)
}

func keyboard(t *tab) {
	tabTo := func(text string) {
		t.Helper()
		for range 10 {
			t.ok(t.browser.key("\t"))
			if t.run("document.activeElement.textContent") == text {
				t.ok(t.browser.key("\r"))
				return
			}
		}
		t.Fatalf("Tab does not reach %q", text)
	}
	t.open("queues")
	t.see("button", "New queue")
	tabTo("New queue")
	t.until(control("name") + " === document.activeElement")
	t.ok(t.browser.key("\x1b"))
	t.until(`document.activeElement.textContent === 'New queue'`)
	t.press("button", "New queue")
	t.fill("name", "billing\r")
	t.see("h1", "billing")
	tabTo("Pause")
	t.see(".heading .badge", "paused")
	t.until(`document.activeElement.textContent === 'Resume'`)
}
