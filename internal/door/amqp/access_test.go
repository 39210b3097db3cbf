package amqp

import (
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// accessTable has each command that takes a right. NAME is tried as "mine", which the limited
// role covers, "theirs", which it does not, and "absent", which it does not cover and which does not exist.
var accessTable = []string{
	"queue NAME", "passive NAME", "get NAME", "consume NAME c", "purge NAME", "publish '' NAME m", "publish '' mine m h.BCC=[NAME]",
	"exchange NAME direct durable", "passive-exchange NAME direct", "publish NAME k m",
	"bind mine NAME k", "bind NAME mine k", "unbind mine NAME k", "unbind NAME mine k",
	"bind-exchange mine NAME k", "bind-exchange NAME mine k", "unbind-exchange mine NAME k",
	"publish amq.topic NAME.a m", "publish amq.topic mine.a m h.CC=[NAME.a]", "bind mine amq.topic NAME.#.a", "bind-exchange mine amq.topic NAME.*",
	"exchange mine-a fanout alternate-exchange=NAME", "queue mine-b x-dead-letter-exchange=NAME",
	"queue mine-c x-dead-letter-exchange='' x-dead-letter-routing-key=NAME", "queue mine-d x-dead-letter-exchange=NAME x-dead-letter-routing-key=k",
	"delete NAME", "delete-exchange NAME",
}

func startSecured(t *testing.T) (_ *door, token string) {
	d, ctx := startDoor(t, broker.Options{}), t.Context()
	for _, name := range []string{"mine", "theirs"} {
		_, err := d.CreateQueue(ctx, name, api.QueueConfig{})
		succeed(t, err)
		succeed(t, d.Exchanges().Ensure(ctx, name, api.ExchangeConfig{}))
	}
	own, names := api.Rule{Except: []string{"$user/#"}}, []string{"$user*"}
	succeed(t, d.Accounts().SetRole(ctx, "limited", api.RoleConfig{
		Publish: own, Subscribe: own, Queues: names, Exchanges: api.ExchangeRights{Declare: names, Publish: names, Bind: names},
	}))
	succeed(t, d.Accounts().CreateUsers(ctx, api.UserConfig{Name: "mine", Role: "limited"}))
	created, err := d.Accounts().CreateToken(ctx, "mine", "")
	succeed(t, err)
	return d, created.Secret
}

func TestEachMethodTakesItsRight(t *testing.T) {
	d, token := startSecured(t)
	p := newPlayer(t, "mine:"+token+"@"+d.address)
	for _, line := range accessTable {
		for _, name := range []string{"theirs", "absent", "mine"} {
			answer := p.play(strings.ReplaceAll(line, "NAME", name))
			if refused := strings.HasPrefix(answer, "403 "); refused == (name == "mine") || (!refused && strings.HasPrefix(answer, "40")) {
				t.Errorf("%s, for %s: %s", line, name, answer)
			}
		}
	}
}

func TestALoginIsCheckedAndEndsWithItsUser(t *testing.T) {
	d, token := startSecured(t)
	for url, want := range map[string]error{
		"guest:guest@" + d.address: amqp091.ErrCredentials, "mine:wrong@" + d.address: amqp091.ErrCredentials,
		"mine:" + token + "@" + d.address + "/theirs": amqp091.ErrVhost,
	} {
		_, err := amqp091.Dial("amqp://" + url)
		if refusal, ok := err.(*amqp091.Error); !ok || (refusal.Code != want.(*amqp091.Error).Code && refusal.Code != 530) { //nolint:errorlint // it is never wrapped
			t.Errorf("%s: got %v, want %v", url, err, want)
		}
	}
	closed := dial(t, "amqp://mine:"+token+"@"+d.address).NotifyClose(make(chan *amqp091.Error, 1))
	succeed(t, d.Accounts().DeleteUser(t.Context(), "mine"))
	expectCode(t, receive(t, closed), 320, "login has ended")
}

func TestAnExchangesMessagesReachNoFilterOrSubscription(t *testing.T) {
	d := startDoor(t, broker.Options{})
	filters := []string{"#", "$exchange/#"}
	_, err := d.CreateQueue(t.Context(), "tap", api.QueueConfig{Filters: filters})
	succeed(t, err)
	live, err := d.Subscribe(t.Context(), api.SubscribeConfig{Filters: filters})
	succeed(t, err)
	defer live.Close()
	result, err := d.Publish(t.Context(), api.Message{Topic: "$exchange/amq.fanout/k"})
	succeed(t, err)
	expect(t, "takers", result.Queues+result.Subscribers, 0)
}
