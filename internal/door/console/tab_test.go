package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// tab is a user at the console of a broker of their own.
type tab struct {
	*testing.T
	api.Broker
	browser browser
	ctx     context.Context
	server  *server.Server
	origin  string
}

func newTab(t *testing.T, b browser) *tab {
	tab := &tab{T: t, browser: b, ctx: t.Context()}
	tab.serve(server.Config{})
	return tab
}

// serve starts a broker with only its HTTP door, by default in memory, and turns the tab to it.
func (t *tab) serve(config server.Config) *server.Server {
	config.Memory, config.RESP, config.MQTT, config.Kafka, config.AMQP = config.Data == "", server.Off, server.Off, server.Off, server.Off
	if config.HTTPListener == nil && config.HTTP == "" {
		config.HTTP = "0"
	}
	s := must(server.Start(t.ctx, config))
	t.Cleanup(func() { s.Close() })
	t.use(s)
	return s
}

func (t *tab) use(s *server.Server) {
	t.server, t.Broker, t.origin = s, s.Broker(), "http://"+s.HTTPAddr()
}

func (t *tab) ok(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t *tab) want(what string, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// open loads the console, and move goes to a place within it.
func (t *tab) open(place string) {
	t.Helper()
	t.ok(t.browser.navigate(t.origin + "/#/" + place))
}

func (t *tab) move(place string) {
	t.Helper()
	t.run(fmt.Sprintf(`new Promise((moved) => { addEventListener('hashchange', () => moved(), {once: true}); location.hash = %s })`, script("#/"+place)))
}

// refresh is a return to the tab, at which the console reads again without waiting for its timer.
func (t *tab) refresh() { t.run(`document.dispatchEvent(new Event('visibilitychange'))`) }

func script(text string) []byte { return must(json.Marshal(text)) }

func (t *tab) run(expression string) string {
	t.Helper()
	value, err := t.browser.evaluate("(async () => String(await (" + expression + ")))()")
	t.ok(err)
	return value
}

// until waits for an expression to have a truthy value, which it returns. It tries at each frame that the browser draws.
func (t *tab) until(expression string) string {
	t.Helper()
	value := t.run(`new Promise((resolve) => {
		const deadline = performance.now() + 15000;
		(function look() {
			const value = ` + expression + `;
			if (value || performance.now() > deadline) resolve(value || '');
			else requestAnimationFrame(look);
		})();
	})`)
	if value == "" {
		t.Fatalf("%s never came true. The page says:\n%s", expression, t.run("location.hash + ([...document.querySelectorAll('main, dialog, .toasts')].map((e) => e.innerText).join('\\n~\\n'))"))
	}
	return value
}

// matching finds an element by its text, or by the name that it has for a screen reader.
func matching(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find((e) => (e.textContent + e.ariaLabel).includes(%s))", script(selector), script(text))
}

func (t *tab) see(selector string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		t.until(matching(selector, text))
	}
}

// lack waits until no element holds the text. See something of the page first, or it holds for one that has yet to load.
func (t *tab) lack(selector, text string) {
	t.Helper()
	t.until("!" + matching(selector, text))
}

// list waits for the texts of all the elements.
func (t *tab) list(selector string, texts ...string) {
	t.Helper()
	t.until(fmt.Sprintf("[...document.querySelectorAll(%s)].map((e) => e.textContent).join('|') === %s", script(selector), script(strings.Join(texts, "|"))))
}

// locate waits until nothing covers an element, it is not busy, and nothing is left to load that could move it.
func (t *tab) locate(selector, text string) (x, y float64) {
	t.Helper()
	must(fmt.Sscan(t.until(`((e) => {
		e?.scrollIntoView({block: 'center', inline: 'center'});
		const box = e?.getClientRects()[0];
		if (!box || e.ariaBusy === 'true' || e.closest('main')?.querySelector('.loading')) return false;
		const [x, y] = [box.left + box.width / 2, box.top + box.height / 2];
		return e.contains(document.elementFromPoint(x, y)) && x + ' ' + y;
	})(`+matching(selector, text)+`)`), &x, &y))
	return x, y
}

func (t *tab) click(selector, text string) {
	t.Helper()
	x, y := t.locate(selector, text)
	t.following(selector, text, func() error { return t.browser.click(x, y) })
}

// following uses an element. If that is a link it waits for the new page, or the next step could find a button of the old one.
func (t *tab) following(selector, text string, use func() error) {
	t.Helper()
	isLink := t.run(`((e) => {
		window.moved = false;
		addEventListener('hashchange', () => (window.moved = true), {once: true});
		return Boolean(e?.href) && e.href !== location.href;
	})(` + matching(selector, text) + `)`)
	t.ok(use())
	if isLink == "true" {
		t.until("window.moved")
	}
}

func (t *tab) focus(selector, text string) {
	t.Helper()
	t.until("((e) => (e?.focus(), e === document.activeElement && e.ariaBusy !== 'true'))(" + matching(selector, text) + ")")
}

// press uses a button or a link by the keyboard, so it fails for one that takes no focus.
func (t *tab) press(selector, text string) {
	t.Helper()
	t.focus(selector, text)
	t.following(selector, text, func() error { return t.browser.key("\r") })
}

// control is the field of that name that can be used: that of the topmost dialog, if there is one.
func control(name string) string {
	return fmt.Sprintf("([...document.querySelectorAll('dialog')].at(-1) ?? document).querySelector(%s)", script(`[name="`+name+`"]`))
}

// fill types over what a field holds, or chooses an option. A final "\r" is Enter.
func (t *tab) fill(name, text string) {
	t.Helper()
	text, enters := strings.CutSuffix(text, "\r")
	t.until(fmt.Sprintf(`((e, text) => {
		e?.focus();
		if (e !== document.activeElement || e.form.querySelector('[aria-busy=true]')) return false;
		if (e.options) e.value = text;
		else e.select(), document.execCommand(text ? 'insertText' : 'delete', false, text);
		return e.value === text;
	})(%s, %s)`, control(name), script(text)))
	if enters {
		t.ok(t.browser.key("\r"))
	}
}

// refused waits for an error at a field, which must still hold what was typed, and returns it.
func (t *tab) refused(name, typed, text string) string {
	t.Helper()
	return t.until(fmt.Sprintf(`((e, error = e?.closest('.field').querySelector('.error')?.textContent) => e?.value === %s && e.ariaInvalid === 'true' && error.includes(%s) && error)(%s)`,
		script(typed), script(text), control(name)))
}

// agree presses a dialog's button, and waits for the dialog to close.
func (t *tab) agree(verb string) {
	t.Helper()
	t.click("dialog:last-of-type button.solid", verb)
	t.lack("dialog button.solid", verb)
}

func (t *tab) queue(name string, filters ...string) api.Queue {
	return must(t.CreateQueue(t.ctx, name, api.QueueConfig{Filters: filters}))
}

func (t *tab) topic(name string, partitions int) {
	must(t.CreateTopic(t.ctx, name, api.TopicConfig{Partitions: partitions}))
}

func (t *tab) publish(m api.Message) api.ID { return must(t.Publish(t.ctx, m)).ID }

func (t *tab) flood(topic string, n int) {
	must(t.PublishBatch(t.ctx, slices.Repeat([]api.Message{{Topic: topic}}, n)))
}

func (t *tab) counts(q api.Queue) api.Counts { return must(q.Info(t.ctx)).Counts }

func (t *tab) failNext(q api.Queue, consumer, reason string) {
	pulled := must(q.Pull(t.ctx, api.PullOptions{Consumer: consumer}))
	check(q.Fail(t.ctx, api.Failure{Error: reason, Final: true}, pulled[0].Receipt))
}

// user makes one with a role of its own, after the admin that a broker needs first. It returns a token.
func (t *tab) user(name string, role api.RoleConfig) api.Token {
	accounts := t.Accounts()
	check(accounts.SetUsers(t.ctx, api.UserConfig{Name: "root", Role: api.AdminRole}))
	check(accounts.SetRole(t.ctx, name, role))
	check(accounts.CreateUsers(t.ctx, api.UserConfig{Name: name, Role: name}))
	return must(accounts.CreateToken(t.ctx, name, ""))
}

// chromium is for what only that browser's protocol can do.
func (t *tab) chromium() context.Context { return t.browser.(chromium).ctx }
