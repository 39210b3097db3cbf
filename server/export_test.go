package server

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	paho5 "github.com/eclipse/paho.golang/paho"
	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func TestAnExportedMessageComesBackWithAllOfItsProtocol(t *testing.T) {
	s := start(t.Context(), t, Config{
		Memory: true, HTTP: "0", RESP: Off, MQTT: "0", Kafka: "0", AMQP: "0",
		Topics: []Topic{{Name: "orders", Config: api.TopicConfig{Partitions: 1}}},
	})
	kafka, ctx := connectFranz(t, s)
	succeed(t, kafka.ProduceSync(ctx, &kgo.Record{Topic: "orders", Headers: []kgo.RecordHeader{{Key: "empty", Value: []byte{}}, {Key: "null"}}}).FirstErr())
	device, _ := connectPaho5(t, s, "device", 0)
	_, err := device.Publish(ctx, &paho5.Publish{Topic: "orders", QoS: 1, Properties: &paho5.PublishProperties{
		ContentType: "text/plain", MessageExpiry: new(uint32(600)), ResponseTopic: "back", User: paho5.UserProperties{{Key: "", Value: "nameless"}},
	}})
	succeed(t, err)
	confirm, err := connectAMQP(t, s).PublishWithDeferredConfirm("amq.topic", "orders", false, false, amqp091.Publishing{
		Priority: 200, AppId: "shop", CorrelationId: "7", Headers: amqp091.Table{"n": int32(5)},
	})
	succeed(t, err)
	confirm.Wait()
	_, err = s.Broker().Publish(ctx, api.Message{Topic: "orders", Priority: 4, TTL: time.Hour, DeliverAfter: time.Hour})
	succeed(t, err)

	export := func(offset int) (lines []jsonform.Exported) {
		response, err := http.Get(fmt.Sprintf("http://%s/topics/orders/partitions/0/messages?extras=true&offset=%d", s.HTTPAddr(), offset))
		succeed(t, err)
		defer response.Body.Close()
		var page jsonform.ReadPage
		succeed(t, json.NewDecoder(response.Body).Decode(&page))
		for i, m := range page.Messages {
			m.ID, m.Offset = api.ID{}, nil
			lines = append(lines, m.Export(page.Extras[i]))
		}
		return lines
	}
	first := export(0)
	if len(first) != 4 || first[0].Envelope == nil || first[1].Envelope == nil || first[2].Priority != 200 || first[3].TTL == 0 || first[3].DeliverAt.IsZero() {
		t.Fatalf("exported %+v", first)
	}
	var batch jsonform.Batch
	for _, line := range first {
		batch.Messages, batch.Envelopes = append(batch.Messages, line.Message), append(batch.Envelopes, line.Envelope)
	}
	body, err := json.Marshal(batch)
	succeed(t, err)
	postFor(t, s, "/publish", string(body))
	if second := export(4); !reflect.DeepEqual(first, second) {
		t.Errorf("exported %+v\nand then %+v", first, second)
	}

	for _, broken := range []string{"EP8=", "AWM="} { // AMQP's and MQTT's
		response, err := http.Post("http://"+s.HTTPAddr()+"/publish", "", strings.NewReader(`{"messages":[{"topic":"orders"}],"envelopes":["`+broken+`"]}`))
		succeed(t, err)
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(answer), "not as an export writes it") {
			t.Errorf("%s: %s", broken, answer)
		}
	}
}
