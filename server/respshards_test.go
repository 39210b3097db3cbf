package server

import (
	"errors"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

func TestRESPClientsFollowANamespaceIntoItsShardAndOut(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := start(ctx, t, Config{Data: t.TempDir(), HTTP: Off, RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off})
	b, err := client.Dial(ctx, s.RESPAddr()+"/acme")
	succeed(t, err)
	defer b.Close()
	redis := dial(t, s.RESPAddr())
	for range 2 {
		succeed(t, b.CreateNamespace(ctx, "acme", api.Placement{Shards: 1}))
		fill(t, b, "go")
		redis.exchange("AUTH me/acme any\nMULTI\nPUBLISH t redis\nEXEC\n", ":0")
		expectBacklog(t, b, "go", "redis")

		subscriber := dial(t, s.RESPAddr())
		subscriber.exchange("AUTH me/acme any\nSUBSCRIBE live\n", ":1")
		redis.exchange("PUBLISH live heard\n", ":1")
		subscriber.exchange("", "heard")

		succeed(t, b.DeleteNamespace(ctx, "acme"))
		redis.exchange("CONSUMER.EXISTS q\n", "+false")
		if _, err := b.Queue(ctx, "q"); !errors.Is(err, api.ErrNotFound) {
			t.Fatalf("got %v", err)
		}
	}
}
