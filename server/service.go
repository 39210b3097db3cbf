package server

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/cluster"
	"github.com/fanlog/fanlog/internal/door/accept"
	"github.com/fanlog/fanlog/internal/door/amqp"
	"github.com/fanlog/fanlog/internal/door/handover"
	"github.com/fanlog/fanlog/internal/door/httpapi"
	"github.com/fanlog/fanlog/internal/door/kafka"
	"github.com/fanlog/fanlog/internal/door/mqtt"
	"github.com/fanlog/fanlog/internal/door/resp"
	"github.com/fanlog/fanlog/internal/rules/access"
)

// service is the doors of one broker, apart from any listener.
type service struct {
	broker *broker.Broker
	http   http.Handler
	loops  map[string]*accept.Loop // of the other doors, by name
	// advertise is [Config.KafkaAdvertise].
	advertise string
}

// surroundings are what a service is told of the rest of the server.
type surroundings struct {
	// draining is closed when long polls should end.
	draining <-chan struct{}
	// ready is what /readyz should ask.
	ready  func() error
	router handover.Router
	// kafkaNodes, in a cluster, lists those that Kafka's clients can use.
	kafkaNodes func() []kafka.Node
	raftIP     func(node string) netip.Addr
	// These are those of [kafka.Options].
	leading     func(broker.ShardID) *broker.Broker
	kafkaShards func(context.Context, []broker.ShardID) ([]kafka.Shard, []kafka.Node)
}

var errStopping = api.ErrUnavailable.Withf("the server is stopping: try again once it is back")

func newService(b *broker.Broker, config Config, in surroundings) *service {
	advertise, _ := kafka.ParseAddress(config.KafkaAdvertise) // check has refused a bad one
	mqttDoor := mqtt.New(b, mqtt.Options{MaxKeepAlive: config.MQTTMaxKeepAlive, Router: in.router, Logger: config.Logger})
	options := httpOptions(b, config, in.draining, in.ready)
	if config.MQTTListener != nil || !strings.EqualFold(config.MQTT, Off) {
		options.MQTT = mqttDoor
	}
	return &service{broker: b, advertise: config.KafkaAdvertise, http: httpapi.New(b, options), loops: map[string]*accept.Loop{
		"resp": resp.New(b, resp.Options{Router: in.router, Logger: config.Logger}).Loop,
		"mqtt": mqttDoor.Loop,
		"amqp": amqp.New(b, amqp.Options{Router: in.router, Logger: config.Logger}).Loop,
		"kafka": kafka.New(b, kafka.Options{
			Advertise: advertise, Node: config.Node, Nodes: in.kafkaNodes, RaftIP: in.raftIP, NoAutoCreate: !kafkaAutoCreates[config.KafkaAutoCreate],
			Leading: in.leading, Shards: in.kafkaShards, Router: in.router, Logger: config.Logger,
		}).Loop,
	}}
}

// taker returns what serves a client that another door of this process hands over.
func (s *service) taker(door string, origin access.Origin) func(net.Conn) {
	if origin.Node == "" {
		origin.Advertise = s.advertise
	}
	return func(socket net.Conn) { s.loops[door].Take(access.PassedOn(socket, origin)) }
}

// piped returns a connection whose other end is served so.
func piped(serve func(net.Conn)) net.Conn {
	near, far := handover.Pipe()
	go serve(far) // which its door's shutdown waits for
	return near
}

// shutDown lets its connections finish, and cuts off those that are late.
func (s *service) shutDown() {
	draining, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	var doors sync.WaitGroup
	for _, loop := range s.loops {
		doors.Go(func() { _ = loop.Shutdown(draining) })
	}
	doors.Wait()
}

func httpOptions(b *broker.Broker, config Config, draining <-chan struct{}, ready func() error) httpapi.Options {
	return httpapi.Options{Limits: b.Limits(), CORSOrigins: config.CORSOrigins, Draining: draining, Ready: ready, Doors: config.meters, Logger: config.Logger}
}

// kafkaAutoCreates also has the words of Kafka's own setting.
var kafkaAutoCreates = map[string]bool{"": true, "on": true, "true": true, Off: false, "false": false}

// doorAddress is what a node tells the others of a door, which listens at an
// address or is shut. It has no host if the door listens on all, and advertises none.
func doorAddress(advertise, listening string) string {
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

func (n *node) kafkaShards(ctx context.Context, ids []broker.ShardID) (shards []kafka.Shard, _ []kafka.Node) {
	found, doors := n.KafkaShards(ctx, ids)
	for _, s := range found {
		shards = append(shards, kafka.Shard(s))
	}
	return shards, kafkaNodes(doors)
}

func kafkaNodes(doors []cluster.KafkaDoor) (nodes []kafka.Node) {
	for _, door := range doors {
		if address, ok := kafka.ParseAddress(door.Address); ok {
			nodes = append(nodes, kafka.Node{Name: door.Node, Address: address, RaftHost: door.RaftHost, RaftIP: door.RaftIP})
		}
	}
	return nodes
}
