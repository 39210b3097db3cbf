package resp

import (
	"errors"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
)

// play sends inline commands together, and compares their replies.
func (p *peer) play(commands, want string) {
	p.t.Helper()
	p.send(strings.ReplaceAll(commands, "; ", "\r\n") + "\r\n")
	var got []string
	for range strings.SplitSeq(commands, "; ") {
		got = append(got, show(p.reply()))
	}
	if text := strings.NewReplacer("+OK0", "OK", "+QUEUED0", "QUEUED").Replace(strings.Join(got, " ")); text != want {
		p.t.Fatalf("%s\n got %s\nwant %s", commands, text, want)
	}
}

func (d *door) expectPending(want int64) {
	d.t.Helper()
	if got := d.info().Counts.Pending; got != want {
		d.t.Fatalf("%d messages are pending, want %d", got, want)
	}
}

func TestTransactionPublishesAllOrNothing(t *testing.T) {
	d := openDoor(t)
	_, err := d.api.CreateQueue(t.Context(), "small", api.QueueConfig{Filters: []string{"small"}, MaxMessages: 1})
	must(t, err)
	p := d.connect()
	for _, c := range [][2]string{
		{"MULTI; PUBLISH t/a 1; DISCARD; EXEC; DISCARD", "OK QUEUED OK -ERR -ERR"},
		{"MULTI; EXEC", "OK *[]"},
		{"MULTI; PUBLISH t/a 1; GET k; PUBLISH t/a 2; EXEC", "OK QUEUED -ERR QUEUED -EXECABORT"},
		{"MULTI; PUBLISH t/a 1; PUBLISH t/a; EXEC", "OK QUEUED -ERR -EXECABORT"},
		{"MULTI; PUBLISH t/a 1; CONSUMER.DESTROY q; SUBSCRIBE a; EXEC", "OK QUEUED -ERR -ERR -EXECABORT"},
		{"WATCH k; UNWATCH; MULTI; WATCH k; PUBLISH t/a 1; EXEC", "-ERR -ERR OK -ERR QUEUED -EXECABORT"},
		{"MULTI; PUBLISH t/a 1; PUBLISH small 1; PUBLISH small 2; EXEC", "OK QUEUED QUEUED QUEUED -QUEUE_FULL"},
		{"MULTI; PUBLISH t/a 1; MSG.PUSH.CONSUMER missing 1; EXEC", "OK QUEUED QUEUED -NOT_FOUND"},
		{"MULTI; PUBLISH t/a 1; QUIT", "OK QUEUED OK"},
	} {
		p.play(c[0], c[1])
		d.expectPending(0)
	}
	p.expectEnd()

	p = d.connect()
	p.play(`PUBLISH t/a 1; MULTI; PUBLISH t/a 2; MULTI; MSG.PUSH.TOPIC t/a 3; ECHO hi; PING; MSG.PUSH.CONSUMER q ""`, ":0 OK QUEUED -ERR QUEUED QUEUED QUEUED QUEUED")
	d.expectPending(1)
	p.play("EXEC; PUBLISH t/a 5", `*[:0 +Ok0 "hi" +PONG0 +Ok0] :0`)
	deliveries, err := d.queue.Pull(t.Context(), api.PullOptions{Limit: 10})
	must(t, err)
	var values []string
	for _, delivery := range deliveries {
		values = append(values, string(delivery.Value))
	}
	if got := strings.Join(values, ","); got != "1,2,3,,5" {
		t.Fatalf("the queue has %s", got)
	}
}

func TestTransactionKeepsToOneNamespace(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	for _, namespace := range []string{"other", "default"} {
		p.play("MULTI; PUBLISH t/a 1", "OK QUEUED")
		refused := p.do("FL.PUBLISH", namespace, packMessages("t/a", "2", "3")).Err() != nil
		if failed := p.do("EXEC").Err() != nil; refused != (namespace == "other") || failed != refused {
			t.Fatalf("with namespace %s: refused %v, failed %v", namespace, refused, failed)
		}
	}
	d.expectPending(3)
}

func TestTransactionIsBounded(t *testing.T) {
	d := openDoorWith(t, broker.Options{Memory: true, Limits: api.Limits{RequestBytes: 4 << 20}})
	p, value := d.connect(), strings.Repeat("x", 900<<10)
	p.play("MULTI", "OK")
	for range 4 {
		must(t, p.do("PUBLISH", "t/a", value).Err())
	}
	if err := p.do("PUBLISH", "t/a", value).Err(); !errors.Is(err, api.ErrTooLarge) {
		t.Fatalf("got %v", err)
	}
	p.play("EXEC; MULTI", "-EXECABORT OK")
	must(t, p.do("PUBLISH", "t/a", value).Err())
	p.Close()
	eventually(t, "the buffers are free", func() bool { return d.connections() == 0 && d.broker.Buffers().Used() == 0 })
	d.expectPending(0)
}

func TestGoRedisTxPipeline(t *testing.T) {
	d := openDoor(t)
	client := redis.NewClient(&redis.Options{Addr: d.addr})
	defer client.Close()
	tx := client.TxPipeline()
	tx.Publish(t.Context(), "t/a", "1")
	tx.Get(t.Context(), "key")
	if _, err := tx.Exec(t.Context()); err == nil {
		t.Fatal("a transaction with GET succeeded")
	}
	tx.Publish(t.Context(), "t/a", "2")
	tx.Publish(t.Context(), "t/a", "3")
	_, err := tx.Exec(t.Context())
	must(t, err)
	d.expectPending(2)
}

func TestRedisPyDefaultPipeline(t *testing.T) {
	const python = "/usr/bin/python3"
	need(t, "install python3-redis", python, "-c", "import redis")
	d := openDoor(t)
	expectOutput(t, program(t, python, "-c", `
import redis, sys
r = redis.from_url(sys.argv[1])
try:
    r.pipeline().publish("t/a", 1).get("key").execute()
except redis.ResponseError:
    print("refused")
print(r.pipeline().publish("t/a", 2).publish("t/a", 3).execute())
`, "redis://"+d.addr), "refused", "[0, 0]")
	d.expectPending(2)
}

func TestIORedisMulti(t *testing.T) {
	const load = `const Redis = require("./testdata/ioredis/node_modules/ioredis");`
	need(t, "install Node.js, and run npm ci in internal/door/resp/testdata/ioredis", "node", "-e", load)
	d := openDoor(t)
	expectOutput(t, program(t, "node", "-e", load+`
(async (redis) => {
  console.log(await redis.multi().publish("t/a", 1).get("key").exec().catch((error) => error.message.split(" ")[0]));
  console.log(JSON.stringify(await redis.multi().publish("t/a", 2).publish("t/a", 3).exec()));
  await redis.quit();
})(new Redis(process.argv[1]));
`, "redis://"+d.addr), "EXECABORT", "[[null,0],[null,0]]")
	d.expectPending(2)
}
