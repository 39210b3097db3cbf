package server

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	paho5 "github.com/eclipse/paho.golang/paho"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

func postFor(t *testing.T, s *Server, path, body string) string {
	t.Helper()
	response, err := http.Post("http://"+s.HTTPAddr()+path, "", strings.NewReader(body))
	succeed(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s %v", path, response.Status, answer, err)
	}
	return string(answer)
}

func TestHTTPAndAnMQTTDeviceAnswerEachOther(t *testing.T) {
	s, ctx, arrivals := startMQTT(t), t.Context(), make(chan string, 1)
	socket, err := net.Dial("tcp", s.MQTTAddr())
	succeed(t, err)
	device := paho5.NewClient(paho5.ClientConfig{Conn: socket, OnPublishReceived: []func(paho5.PublishReceived) (bool, error){
		func(got paho5.PublishReceived) (bool, error) {
			p := got.Packet
			if p.Properties.ResponseTopic == "" {
				arrivals <- string(p.Payload) + " " + string(p.Properties.CorrelationData)
				return true, nil
			}
			_, err := got.Client.Publish(ctx, &paho5.Publish{Topic: p.Properties.ResponseTopic, Payload: append(p.Payload, " is on\xff"...)})
			return true, err
		},
	}})
	_, err = device.Connect(ctx, &paho5.Connect{ClientID: "lamp", CleanStart: true})
	succeed(t, err)
	defer func() { _ = device.Disconnect(&paho5.Disconnect{}) }()
	_, err = device.Subscribe(ctx, &paho5.Subscribe{Subscriptions: []paho5.SubscribeOptions{{Topic: "lamp/#", QoS: 1}}})
	succeed(t, err)

	if reply := postFor(t, s, "/request/lamp/state?timeout=20s", "light"); reply != "light is on\xff" {
		t.Errorf("the reply is %q", reply)
	}

	_, err = s.Broker().CreateQueue(ctx, "clock", api.QueueConfig{Filters: []string{"time"}, Lease: time.Minute})
	succeed(t, err)
	_, err = device.Publish(ctx, &paho5.Publish{Topic: "time", QoS: 1, Properties: &paho5.PublishProperties{ResponseTopic: "lamp/answer", CorrelationData: []byte{0xff}}})
	succeed(t, err)
	var pulled jsonform.Deliveries
	succeed(t, jsonform.Decode([]byte(postFor(t, s, "/queues/clock/pull", "")), &pulled))
	if m := pulled.Messages[0]; m.ReplyTo != "lamp/answer" || string(m.CorrelationIDBase64) != "\xff" {
		t.Fatalf("pulled %+v", m)
	}
	postFor(t, s, "/publish/lamp/answer?correlation_id_base64=/w==", "noon")
	expectArrivals(t, arrivals, "noon \xff")
}
