// Command go-worker charges the orders in the queue billing. See docs/guide/worker.md.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/fanlog/fanlog"
	"github.com/fanlog/fanlog/client"
)

func main() {
	if err := work(); err != nil {
		log.Fatal(err)
	}
}

func work() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	b, err := client.Dial(ctx, "127.0.0.1:9001")
	if err != nil {
		return err
	}
	defer b.Close()

	q, err := b.Queue(ctx, "billing")
	if err != nil {
		return err
	}
	return q.Consume(ctx, func(_ context.Context, d fanlog.Delivery) error {
		return charge(string(d.Value)) // nil completes the message, and an error fails the attempt
	})
}
