package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/server"
)

func ExampleStart() {
	ctx := context.Background()
	s, err := server.Start(ctx, server.Config{
		Memory: true, HTTP: "127.0.0.1:0", RESP: server.Off, MQTT: server.Off, Kafka: server.Off, AMQP: server.Off,
		Queues: []server.Queue{{Name: "billing", Config: api.QueueConfig{Filters: []string{"orders/#"}}}},
	})
	if err != nil {
		log.Fatal(err)
	}

	response, err := http.Post("http://"+s.HTTPAddr()+"/publish/orders/eu", "text/plain", strings.NewReader("hello"))
	if err != nil {
		log.Fatal(err)
	}
	response.Body.Close()

	queues, err := s.Broker().Queues(ctx, api.Page{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(queues[0].Name, "has", queues[0].Counts.Pending)

	if err := s.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: billing has 1
}
