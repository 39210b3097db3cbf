package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	paho3 "github.com/eclipse/paho.mqtt.golang"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// startThree returns the broker of shard 0's leader.
func (c *nodes) startThree() api.Broker {
	for _, config := range c.configs {
		config.TLS = Off
	}
	c.start("a", "b", "c")
	return c.running[c.settle()].Broker()
}

func TestEveryNodeHandsClientsToTheirShardsLeader(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	b, ctx := c.startThree(), t.Context()
	succeed(t, b.CreateNamespace(ctx, "red", api.Placement{Replicas: 1}))
	readyForKafka(t, b.Namespace("red"))
	const password = "a long password"
	succeed(t, b.Accounts().CreateUsers(ctx, api.UserConfig{Name: "root", Role: api.AdminRole}))
	succeed(t, b.Accounts().SetRole(ctx, "tenant", tenantRole("$user")))
	succeed(t, b.Accounts().CreateUsers(ctx, api.UserConfig{Name: "red", Role: "tenant", Password: password}))

	var sent []string
	var devices []paho3.Client
	for id, server := range c.running {
		s := tenants{t, server, map[string]string{"red": strings.ReplaceAll(password, " ", "%20")}}
		for _, url := range []string{"tcp://" + server.MQTTAddr(), "ws://" + server.HTTPAddr() + "/mqtt"} {
			name := id + url[:2]
			device, arrivals := connectPaho3(t, paho3.NewClientOptions().AddBroker(url).SetUsername("red").SetPassword(password).SetClientID(name))
			await(t, device.Subscribe("t", 1, nil))
			await(t, device.Publish("t", 1, false, name))
			expectArrivals(t, arrivals, "t "+name+" 1 false")
			sent, devices = append(sent, name), append(devices, device)
		}
		ch, err := s.amqp("red", "red")
		succeed(t, err)
		succeed(t, ch.Confirm(false))
		publishAMQP(t, ch, "amq.topic", "t", id+"amqp")

		login := kgo.SASL(scram.Auth{User: "red", Pass: password}.AsSha512Mechanism())
		passByKafka(t, server, id+"kafka", login)
		sent = append(sent, id+"amqp", id+"kafka")
		kafka, ctx := connectFranz(t, server, login)
		answer, err := kafka.SeedBrokers()[0].Request(ctx, &kmsg.MetadataRequest{})
		succeed(t, err)
		m := answer.(*kmsg.MetadataResponse)
		reached := slices.ContainsFunc(m.Brokers, func(b kmsg.MetadataResponseBroker) bool { return fmt.Sprint(b.Host, ":", b.Port) == server.KafkaAddr() })
		if p := m.Topics[0].Partitions[0]; !reached || len(m.Brokers) > 2 || !slices.Equal(p.Replicas, []int32{p.Leader}) {
			t.Errorf("node %s tells of the brokers %v and the partition %+v", id, m.Brokers, p)
		}
	}
	expectBacklog(t, b.Namespace("red"), sent...)
	eventually(t, "each device is listed once", func() bool {
		all, err := b.Accounts().Connections(ctx, api.Page{})
		return err == nil && len(slices.DeleteFunc(all, func(c api.Connection) bool { return c.Door != "mqtt" || c.User != "red" })) == len(devices)
	})
	succeed(t, b.DeleteNamespace(ctx, "red"))
	eventually(t, "the devices are disconnected", func() bool { return !slices.ContainsFunc(devices, paho3.Client.IsConnectionOpen) })
}

func TestClientsAndMetricsFollowAShardsLeader(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	b := c.startThree()
	var early []paho3.Client
	for id, s := range c.running {
		device, _ := connectPaho3(t, deviceWith(s, "", "").SetClientID(id).SetCleanSession(true))
		early = append(early, device)
	}
	giveShards(t, c.running["a"], "default")
	eventually(t, "those who came before the shard are disconnected", func() bool { return !slices.ContainsFunc(early, paho3.Client.IsConnectionOpen) })
	readyForKafka(t, b)
	leader := c.rest("a", "the shard is on every node", func(s jsonform.ClusterStatus) bool { return len(s.Shards) == 2 }).Shards[1].Leader
	other := c.running[map[bool]string{true: "b", false: "a"}[leader == "a"]]

	expectOnce := func(series string) {
		t.Helper()
		eventually(t, "one node has "+series, func() bool {
			count := 0
			for id := range c.running {
				_, text := c.get(id, "/metrics")
				if !strings.Contains(text, "\nfanlog_shards_without_leader 0\n") {
					return false
				}
				count += strings.Count(text, "\n"+series)
			}
			return count == 1
		})
	}
	device, _ := connectPaho3(t, deviceWith(other, "", ""))
	await(t, device.Subscribe("t", 1, nil))
	device.Disconnect(1000)
	kafka, ctx := connectFranz(t, other, kgo.ConsumeTopics("t"))
	succeed(t, kafka.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte("before")}).FirstErr())
	expectOnce(`fanlog_namespace_queues{ns="default"}`)
	expectOnce(`fanlog_shard_is_leader{ns="default",shard="1"} 1`)

	c.stop(leader)
	succeed(t, kafka.ProduceSync(ctx, &kgo.Record{Topic: "t", Value: []byte("after")}).FirstErr())
	awaitRecord(ctx, t, kafka, "after")
	_, arrivals := connectPaho3(t, deviceWith(other, "", ""))
	expectArrivals(t, arrivals, "t before 1 false", "t after 1 false")
	expectOnce(`fanlog_queue_received_messages_total{ns="default",queue="q"} 2`)
}
