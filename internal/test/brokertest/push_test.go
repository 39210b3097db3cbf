package brokertest

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/test/pushtest"
)

const webhookSecret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cy0xMjM0"

var plainPush = api.Push{URL: pushtest.URL}

// pushed returns the values that the endpoint has had, from its request n on.
func (b *rig) pushed(n int) (values []string) {
	for _, r := range b.endpoint.Requests()[n:] {
		values = append(values, r.Value)
	}
	return values
}

func (b *rig) lastPushed() pushtest.Request {
	all := b.endpoint.Requests()
	return all[len(all)-1]
}

func (b *rig) concerns() (kinds []api.ConcernKind) {
	for _, c := range must(b.Status(ctx)).Attention {
		kinds = append(kinds, c.Kind)
	}
	return kinds
}

func TestPushSignsAndDescribesEachMessage(t *testing.T) {
	each(t, func(b *rig) {
		q := b.queue("hooks", api.QueueConfig{Push: api.Push{URL: pushtest.URL, Secret: webhookSecret, Headers: map[string]string{"authorization": "Bearer t0ken"}}})
		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		id := b.publish(api.Message{Topic: "hooks", Key: []byte("é\r\nX-Evil: 1"), Value: []byte(`{"n":1}`), Headers: api.Headers{
			{Key: "traceparent", Value: trace}, {Key: "a b\r\n", Value: " 100%"}, {Key: "Authorization", Value: "mine"}, {Key: "content-type", Value: "a\nX-Evil: 1"},
		}}).ID
		pass(time.Second)
		q.has("completed=1")
		r := b.lastPushed()
		check(must(standardwebhooks.NewWebhook(webhookSecret)).Verify([]byte(r.Value), r.Header))
		for name, want := range map[string]string{
			"Webhook-Id": id.String(), "Fanlog-Topic": "hooks", "Fanlog-Key": "%C3%A9%0D%0AX-Evil: 1", "Fanlog-Attempt": "1", "Fanlog-Queue": "hooks",
			"Traceparent": trace, "Fanlog-Header-a%20b%0D%0A": "%20100%25", "Authorization": "Bearer t0ken", "Content-Type": "application/json", "X-Evil": "",
		} {
			b.want(name, r.Header.Get(name), want)
		}
		s := q.info().PushStatus
		b.want("the status", fmt.Sprintln(s.State, s.Delivered, s.Answers[0].Status, s.Answers[0].Message), fmt.Sprintln("up 1 200", id))
	})
}

func TestPushSettlesByTheAnswer(t *testing.T) {
	each(t, func(b *rig) {
		b.endpoint.Answer(func(w http.ResponseWriter, r pushtest.Request) {
			switch first := r.Header.Get("Fanlog-Attempt") == "1"; {
			case r.Value == "bad":
				http.Error(w, "no such order for "+r.Header.Get("Authorization"), http.StatusUnprocessableEntity)
			case r.Value == "moved":
				http.Redirect(w, r.Request, "/elsewhere", http.StatusTemporaryRedirect)
			case r.Value == "poison":
				w.WriteHeader(http.StatusInternalServerError)
			case r.Value == "busy" && first:
				w.Header().Set("Retry-After", "120")
				w.WriteHeader(http.StatusTooManyRequests)
			case r.Value == "slow" && first:
				<-r.Context().Done()
			}
		})
		q := b.queue("hooks", api.QueueConfig{Push: api.Push{URL: pushtest.URL, Timeout: 40 * time.Second, Headers: map[string]string{"Authorization": "Bearer t0ken"}}})
		b.send("hooks", "bad", "moved", "poison", "busy", "slow", "good")
		pass(119 * time.Second)
		q.has("scheduled=1 failed=3 completed=2")
		var failures []string
		for _, m := range q.browse(api.StateFailed) {
			failures = append(failures, fmt.Sprint(m.Attempt, " ", m.Error))
		}
		b.want("the failures", failures, []string{"1 422 Unprocessable Entity: no such order for [hidden]", "1 307 Temporary Redirect", "5 500 Internal Server Error"})
		pass(2 * time.Second)
		q.has("failed=3 completed=3")
	})
}

func TestAnEndpointThatIsAwayForAnHourGetsEverythingInOrderByKey(t *testing.T) {
	answering := func(status int) func(*rig) {
		return func(b *rig) {
			b.endpoint.Answer(func(w http.ResponseWriter, _ pushtest.Request) { w.WriteHeader(status) })
		}
	}
	refusing := func(b *rig) { b.endpoint.SetAway(true) }
	for name, o := range map[string]outage{
		"refusing": {refusing, time.Hour, 1, []target{memory, network}},
		"502":      {answering(http.StatusBadGateway), time.Hour, 2, []target{memory}},
		"500":      {answering(http.StatusInternalServerError), time.Hour, 2, []target{memory}},
		// Each probe syncs a real disk there.
		"briefly": {refusing, time.Minute, 1, []target{disk, replicated}},
	} {
		t.Run(name, func(t *testing.T) { run(t, o.targets, broker.Options{}, o.outlast) })
	}
}

type outage struct {
	begin        func(*rig)
	length       time.Duration
	mostAttempts int
	targets      []target
}

func (o outage) outlast(b *rig) {
	q := b.queue("hooks", api.QueueConfig{Order: api.OrderKey, Push: plainPush})
	b.sendKeyed("hooks", "warm")
	pass(time.Second)
	o.begin(b)
	var sent []string
	for n := range 60 {
		sent = append(sent, fmt.Sprintf("%c%02d", 'a'+n%12, n))
	}
	b.sendKeyed("hooks", sent...)
	pass(o.length)
	b.want("the concerns", b.concerns(), []api.ConcernKind{api.ConcernDown})
	if tries := q.info().PushStatus.Failed; tries < 10 || tries > 30+int64(o.length/(5*time.Second)) {
		b.t.Fatalf("the endpoint was tried %d times", tries)
	}
	before := len(b.endpoint.Requests())
	b.endpoint.Answer(nil)
	b.endpoint.SetAway(false)
	pass(o.length/10 + 5*time.Second)
	q.has("completed=61")
	got := b.pushed(before)
	slices.SortStableFunc(got, func(x, y string) int { return int(x[0]) - int(y[0]) })
	b.want("the messages by key", got, slices.Sorted(slices.Values(sent)))
	for _, m := range q.browse(api.StateCompleted) {
		if m.Attempt > o.mostAttempts {
			b.t.Errorf("%s took %d attempts", m.Value, m.Attempt)
		}
	}
}

func TestAnOutageFailsNoMessageAtItsLastAttempt(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, pushtest.Request){
		"503":     func(w http.ResponseWriter, _ pushtest.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"silence": func(_ http.ResponseWriter, r pushtest.Request) { <-r.Context().Done() },
	} {
		for _, count := range []int{1, 2, 5} {
			t.Run(fmt.Sprint(name, " for ", count), func(t *testing.T) {
				run(t, []target{memory}, broker.Options{}, func(b *rig) {
					q := b.queue("hooks", api.QueueConfig{MaxAttempts: 1, Push: plainPush})
					b.send("hooks", "warm")
					pass(time.Second)
					b.endpoint.Answer(answer)
					b.send("hooks", numbers(count)...)
					pass(time.Hour)
					b.endpoint.Answer(nil)
					pass(6 * time.Minute)
					q.has(fmt.Sprint("completed=", count+1))
				})
			})
		}
	}
}

func TestAMessageThatAloneMeetsSilenceFails(t *testing.T) {
	each(t, func(b *rig) {
		b.endpoint.Answer(func(w http.ResponseWriter, r pushtest.Request) {
			if r.Value == "poison" {
				w.WriteHeader(http.StatusGatewayTimeout)
			}
		})
		q := b.queue("hooks", api.QueueConfig{MaxAttempts: 1, Push: plainPush})
		b.send("hooks", "poison")
		pass(time.Second / 2)
		b.send("hooks", "good")
		pass(2 * time.Second)
		q.has("failed=1 completed=1")
	})
}

func TestMessagesThatChokeAnEndpointHoldUpNoOthers(t *testing.T) {
	each(t, func(b *rig) {
		b.endpoint.Answer(func(w http.ResponseWriter, r pushtest.Request) {
			if r.Value != "good" {
				w.WriteHeader(http.StatusGatewayTimeout)
			}
		})
		q := b.queue("hooks", api.QueueConfig{Push: api.Push{URL: pushtest.URL, Concurrency: 1}})
		b.send("hooks", append(numbers(6), "good")...)
		pass(3 * time.Minute)
		b.want("completed", listed(q.browse(api.StateCompleted)), "good")
	})
}

func TestPushKeepsItsSecretsAndShowsNone(t *testing.T) {
	eachDurable(t, func(b *rig) {
		q := b.queue("hooks", api.QueueConfig{Push: api.Push{URL: pushtest.URL, Secret: webhookSecret, Headers: map[string]string{"X-Key": "k3y"}}})
		shown := api.Push{URL: pushtest.URL, Concurrency: 8, Timeout: 30 * time.Second}
		sends := func() string {
			b.send("hooks", "x")
			pass(time.Second)
			h := b.lastPushed().Header
			return fmt.Sprint(h.Get("X-Key"), " ", strings.HasPrefix(h.Get("Webhook-Signature"), "v1,"))
		}
		b.want("the settings", q.info().Config.Push, shown)
		b.want("those of a list", must(b.Queues(ctx, api.Page{}))[0].Config.Push, shown)
		check(q.alter(func(c *api.QueueConfig) {
			b.want("those to alter", c.Push, shown)
			c.Push = api.Push{URL: pushtest.URL, Concurrency: 2}
		}))
		b.restart(time.Minute)
		b.want("after a change and a restart", sends(), "k3y true")
		check(q.alter(func(c *api.QueueConfig) { c.Push.Headers = map[string]string{} }))
		b.want("without headers", sends(), " true")
		check(q.alter(func(c *api.QueueConfig) { c.Push.URL += "/2" }))
		b.want("at another URL", sends(), " false")
		check(q.alter(func(c *api.QueueConfig) { c.Push.URL = "" }))
		b.send("hooks", "pulled")
		pass(time.Second)
		q.takeAll("pulled")
	})
}

func TestPushGoesOnAtOnceAfterARestartInTheMiddleOfARequest(t *testing.T) {
	eachDurable(t, func(b *rig) {
		b.endpoint.Answer(func(_ http.ResponseWriter, r pushtest.Request) { <-r.Context().Done() })
		q := b.queue("hooks", api.QueueConfig{Push: plainPush})
		b.send("hooks", "x")
		pass(time.Second)
		b.endpoint.Answer(nil)
		b.restart(0)
		pass(time.Second)
		q.has("completed=1")
		b.want("pushed", b.pushed(0), []string{"x", "x"})
	})
}

func TestPushJudgesTheAddressThatItConnectsTo(t *testing.T) {
	each(t, func(b *rig) {
		loopback := netip.MustParseAddr("127.0.0.1")
		q := b.queue("hooks", api.QueueConfig{Push: plainPush})
		for i, address := range []string{"169.254.1.1", "::ffff:169.254.1.1", "fe80::1%eth0", "64:ff9b::a9fe:101", "0.0.0.0"} {
			b.endpoint.ResolveTo(loopback, netip.MustParseAddr(address))
			if i == 0 {
				b.send("hooks", "x")
			}
			pass(6 * time.Second)
			b.mentions(q.info().PushStatus.Answers[0].Error, netip.MustParseAddr(address).Unmap().String(), "refused")
		}
		b.want("dialed", len(b.endpoint.Dialed()), 0)
		b.endpoint.ResolveTo(loopback)
		pass(6 * time.Second)
		b.want("dialed", b.endpoint.Dialed(), []string{"127.0.0.1:80"})
		q.has("completed=1")
	})
}

func TestWrongRatesFairnessAndPushesAreRefused(t *testing.T) {
	each(t, func(b *rig) {
		for says, config := range map[string]api.QueueConfig{
			"/s, /m or /h":     {Rate: "100"},
			"with a number":    {Rate: "fast/s"},
			"out of range":     {Rate: "0/s"},
			"without a rate":   {Burst: 5},
			"header:NAME":      {FairBy: "tenant"},
			"from 1":           {FairBy: "level:0"},
			"without fair_by":  {MaxActiveEach: 1},
			"http:// or":       {Push: api.Push{URL: "hooks.test/in"}},
			"no host":          {Push: api.Push{URL: "http:///in"}},
			"port":             {Push: api.Push{URL: "http://hooks.test:70000"}},
			"a login":          {Push: api.Push{URL: "http://me:pw@hooks.test"}},
			"link-local":       {Push: api.Push{URL: "http://[fe80::1]/"}},
			"url is missing":   {Push: api.Push{Secret: "s"}},
			"not base64":       {Push: api.Push{URL: pushtest.URL, Secret: "whsec_?"}},
			"line break":       {Push: api.Push{URL: pushtest.URL, Headers: map[string]string{"A": "1\r\nB: 2"}}},
			"the broker sets":  {Push: api.Push{URL: pushtest.URL, Headers: map[string]string{"Webhook-Id": "1"}}},
			"push.concurrency": {Push: api.Push{URL: pushtest.URL, Concurrency: 1000}},
		} {
			b.refused(errorOf(b.CreateQueue(ctx, "q", config)), api.ErrInvalid, says)
		}
	})
}
