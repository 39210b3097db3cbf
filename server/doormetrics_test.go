package server

import (
	"io"
	"net/http"
	"regexp"
	"testing"
)

func TestMetricsTellTheDoorsApart(t *testing.T) {
	s := start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: "0", MQTT: Off, Kafka: Off, AMQP: "0"})
	dial(t, s.RESPAddr()).exchange("PUBLISH a b\n", ":0")
	ch := connectAMQP(t, s)
	publishAMQP(t, ch, "amq.topic", "a", "1")
	publishAMQP(t, ch, "amq.topic", "a", "2")
	response, err := http.Get("http://" + s.HTTPAddr() + "/metrics")
	succeed(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	succeed(t, err)
	for _, want := range []string{
		`published_messages_total{door="resp"} 1`, `published_messages_total{door="amqp"} 2`, `published_messages_total{door="http"} 0`,
		`connections{door="amqp"} 1`, `received_bytes_total{door="resp"} 13`, `connection_attempts_total{door="resp",result="accepted"} 1`,
	} {
		if !regexp.MustCompile(`(?m)^fanlog_door_` + regexp.QuoteMeta(want) + `$`).Match(body) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
