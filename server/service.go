package server

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/amqp"
	"github.com/fanlog/fanlog/internal/door/httpapi"
	"github.com/fanlog/fanlog/internal/door/kafka"
	"github.com/fanlog/fanlog/internal/door/mqtt"
	"github.com/fanlog/fanlog/internal/door/resp"
)

// service is the doors of one broker, apart from any listener.
type service struct {
	broker *broker.Broker
	http   http.Handler
	loops  map[string]*accept.Loop // of the other doors, by name
}

// newService is told when long polls should end and, in a cluster, what else /readyz should ask
// and which nodes Kafka's clients can use.
func newService(b *broker.Broker, config Config, draining <-chan struct{}, ready func() error, nodes func() []kafka.Node) *service {
	advertise, _ := kafka.ParseAddress(config.KafkaAdvertise) // check has refused a bad one
	mqttDoor := mqtt.New(b, mqtt.Options{MaxKeepAlive: config.MQTTMaxKeepAlive, Logger: config.Logger})
	options := httpOptions(b, config, draining, ready)
	if config.MQTTListener != nil || !strings.EqualFold(config.MQTT, Off) {
		options.MQTT = mqttDoor
	}
	return &service{broker: b, http: httpapi.New(b, options), loops: map[string]*accept.Loop{
		"resp":  resp.New(b, resp.Options{Logger: config.Logger}).Loop,
		"mqtt":  mqttDoor.Loop,
		"amqp":  amqp.New(b, amqp.Options{Logger: config.Logger}).Loop,
		"kafka": kafka.New(b, kafka.Options{Advertise: advertise, Node: config.Node, Nodes: nodes, NoAutoCreate: !kafkaAutoCreates[config.KafkaAutoCreate], Logger: config.Logger}).Loop,
	}}
}

func httpOptions(b *broker.Broker, config Config, draining <-chan struct{}, ready func() error) httpapi.Options {
	return httpapi.Options{Limits: b.Limits(), CORSOrigins: config.CORSOrigins, Draining: draining, Ready: ready, Doors: config.meters, Logger: config.Logger}
}

// kafkaAutoCreates also has the words of Kafka's own setting.
var kafkaAutoCreates = map[string]bool{"": true, "on": true, "true": true, Off: false, "false": false}

// kafkaAddress is what a node tells the others of its Kafka door, which listens at an
// address or is shut. It has no host if the door listens on all, and advertises none.
func kafkaAddress(advertise, listening string) string {
	bound, err := netip.ParseAddrPort(listening)
	if err != nil {
		return ""
	}
	a, _ := kafka.ParseAddress(advertise) // check has refused a bad one
	if ip := bound.Addr().Unmap(); a.Host == "" && !ip.IsUnspecified() {
		a.Host = ip.String()
	}
	return net.JoinHostPort(a.Host, strconv.Itoa(int(cmp.Or(a.Port, bound.Port()))))
}

func (n *node) kafkaNodes() (nodes []kafka.Node) {
	for _, door := range n.KafkaDoors() {
		if address, ok := kafka.ParseAddress(door.Address); ok {
			nodes = append(nodes, kafka.Node{Name: door.Node, Address: address, RaftHost: door.RaftHost, RaftIP: door.RaftIP})
		}
	}
	return nodes
}
