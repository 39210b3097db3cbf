package resp

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

func withRedisClients(t *testing.T, test func(*testing.T, *redis.Client)) {
	for name, protocol := range map[string]int{"RESP2": 2, "RESP3": 3} {
		t.Run(name, func(t *testing.T) {
			r := redis.NewClient(&redis.Options{
				Addr: openDoor(t).addr, Protocol: protocol, Username: "u", Password: "p", ClientName: "tester",
				PoolSize: 1, ReadTimeout: patience,
			})
			defer r.Close()
			test(t, r)
		})
	}
}

func TestRedisClientShakesHands(t *testing.T) {
	withRedisClients(t, func(t *testing.T, r *redis.Client) {
		ctx := t.Context()
		got := []any{
			r.Ping(ctx).Val(), r.Do(ctx, "ping", "text").Val(), r.Echo(ctx, "a\r\nb").Val(), r.ClientGetName(ctx).Val(),
			r.ClientID(ctx).Val(), r.Do(ctx, "select", 0).Val(), r.Do(ctx, "auth", "p").Val(),
			r.InfoMap(ctx).Item("Persistence", "loading"),
		}
		if want := []any{"PONG", "text", "a\r\nb", "tester", int64(1), "OK", "OK", "0"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		if _, isMap := r.Do(ctx, "hello").Val().(map[any]any); isMap != (r.Options().Protocol == 3) {
			t.Errorf("HELLO answers with a map: %v", isMap)
		}
	})
}

func TestRedisClientPublishesPullsAndSettles(t *testing.T) {
	withRedisClients(t, func(t *testing.T, r *redis.Client) {
		do := func(args ...any) *redis.Cmd {
			t.Helper()
			cmd := r.Do(t.Context(), args...)
			must(t, cmd.Err())
			return cmd
		}
		do("fl.queue.create", "shop", "billing", `{"filters":["orders/#"],"lease":"1m"}`)
		do("fl.subscribe", "shop", `{"filters":["done"]}`)
		do("fl.publish", "shop", packMessages("orders/eu", "a\x00\r\n", "b", "c"))
		got, err := wire.ParseDeliveriesInto(nil, []byte(do("fl.pull", "shop", "billing", `{"limit":9,"wait":"1s"}`).Val().(string)))
		if err != nil || len(got) != 3 || string(got[0].Value) != "a\x00\r\n" {
			t.Fatalf("pulled %+v, %v", got, err)
		}
		do("fl.extend", "shop", "billing", packReceipts(got...), "1d")
		do("fl.complete", "shop", "billing", packReceipts(got[0]), "publish", packMessages("done", "a"))
		do("fl.fail", "shop", "billing", packReceipts(got[1]), "no funds", "final")
		do("fl.release", "shop", "billing", packReceipts(got[2]))
		do("fl.queue.alter", "shop", "billing", `{"max_active":7}`)

		info := do("fl.queue.info", "shop", "billing").Val().(string)
		for _, want := range []string{`"lease":"1m"`, `"max_active":7`, `"pending":1`, `"failed":1`, `"completed":1`} {
			if !strings.Contains(info, want) {
				t.Errorf("%s lacks %s", info, want)
			}
		}
		live, err := wire.ParseRecordsInto(nil, []byte(do("fl.receive", "10s").Val().([]any)[0].(string)))
		if err != nil || len(live) != 1 || live[0].Topic != "done" {
			t.Errorf("received %+v, %v", live, err)
		}
		if count := do("fl.queue.retry", "shop", "billing", `{"error_contains":"funds"}`).Val(); count != int64(1) {
			t.Errorf("retried %v", count)
		}
		err = r.Do(t.Context(), "fl.complete", "shop", "billing", packReceipts(api.Delivery{Receipt: api.Receipt{9}})).Err()
		if !redis.HasErrorPrefix(err, "LEASE_LOST") || !strings.Contains(err.Error(), api.Receipt{9}.String()) {
			t.Errorf("a foreign receipt got %v", err)
		}
	})
}

func TestMistakesGetOneErrorThatSaysWhat(t *testing.T) {
	p := openDoor(t).connect()
	for want, words := range map[string][]string{
		"unknown command 'get  +ok'":          {"GET\r\n+OK", "secret"},
		"wrong number of arguments for 'echo": {"ECHO"},
		"use FL.PULL namespace queue":         {"FL.PULL", "default"},
		"unsupported protocol":                {"HELLO", "4"},
		"an option is unknown":                {"HELLO", "3", "secret"},
		"there is only 0":                     {"SELECT", "1"},
		"unknown subcommand":                  {"CLIENT", "KILL"},
		`did you mean "limit"`:                {"FL.PULL", "default", "q", `{"limt":1}`},
		"packed messages are malformed":       {"FL.PUBLISH", "default", "hello"},
		"an argument is missing":              {"FL.PUBLISH", "default", packMessages("t/a", "x"), "PRODUCER", "1"},
		"unanswered is at most sequence":      {"FL.PUBLISH", "default", packMessages("t/a", "x"), "PRODUCER", "1", "1", "2"},
		"too many arguments":                  {"FL.FAIL", "default", "q", packReceipts(), "why", "FINALE"},
		"not a duration":                      {"FL.EXTEND", "default", "q", packReceipts(), "30"},
		"send FL.SUBSCRIBE":                   {"FL.RECEIVE"},
	} {
		if err := p.do(words...).Err(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q got %v, want %q", words, err, want)
		}
	}
	if hello := p.do("HELLO"); hello.Kind != wire.KindArray || hello.Field("proto").Int != 2 {
		t.Errorf("a refused HELLO changed the protocol: %+v", hello)
	}
}

func TestEveryCommandStaysInStepWhateverItsArguments(t *testing.T) {
	p := openDoor(t).connect()
	rng := rand.New(rand.NewPCG(1, 2))
	junk := []string{"default", "q", "", "-1", "{}", "null", "[", "\xff\r\n", "PUBLISH", packMessages("t/a", "x"), packReceipts(api.Delivery{})}
	for name := range commands {
		subscribes := strings.HasSuffix(name, "SUBSCRIBE") && !strings.HasPrefix(name, "FL.") // a reply for each name
		for count := 0; count < 60 && name != "QUIT" && name != "MULTI" && !subscribes; count++ {
			words := []string{name, "default", "q"}[:min(1+count%6, 1+rng.IntN(4), 3)]
			for len(words) <= count%6 {
				words = append(words, junk[rng.IntN(len(junk))])
			}
			p.send(frame(words...) + frame("ECHO", "in step"))
			if first, second := p.reply(), p.reply(); string(second.Bytes) != "in step" {
				t.Fatalf("%q got %q and then %q", words, first.Bytes, second.Bytes)
			}
		}
	}
}

func TestSwapChangesOnlySettingsThatAreAsExpected(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	if reply := p.do("FL.QUEUE.SWAP", "default", "q", `{"lease":"1s"}`, `{"lease":"2s"}`); reply.Kind != wire.KindInt || reply.Int != 0 {
		t.Fatalf("got %+v", reply)
	}
	if err := p.do("FL.QUEUE.SWAP", "default", "nope", "{}", "{}").Err(); !errors.Is(err, api.ErrNotFound) {
		t.Fatal(err)
	}
	if filters := d.info().Config.Filters; len(filters) != 1 {
		t.Fatalf("the filters are now %q", filters)
	}
}

func TestManualHasEveryCommand(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/resp.md")
	must(t, err)
	more, err := os.ReadFile("../../../docs/redis.md")
	must(t, err)
	manual = append(manual, more...)
	for _, cmd := range commands {
		if !strings.Contains(string(manual), "`"+strings.ReplaceAll(cmd.usage, "|", `\|`)+"`") {
			t.Errorf("the manual lacks %s", cmd.usage)
		}
	}
}
