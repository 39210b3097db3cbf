package server

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

func askKafka[R kmsg.Response](t *testing.T, address string, request kmsg.Request) R {
	t.Helper()
	c, err := kgo.NewClient(kgo.SeedBrokers(address))
	succeed(t, err)
	defer c.Close()
	response, err := c.SeedBrokers()[0].RetriableRequest(t.Context(), request)
	succeed(t, err)
	return response.(R)
}

func TestEveryNodeTellsKafkaClientsOfAll(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.configs["c"].KafkaAdvertise = "localhost"
	c.start("a", "b", "c")
	leader, addresses := c.settle(), map[string]string{}
	for id, s := range c.running {
		addresses[id] = s.KafkaAddr()
	}
	addresses["c"] = "localhost" + addresses["c"][len("127.0.0.1"):]
	b := c.running["a"].Broker()
	_, err := b.EnsureTopic(t.Context(), "t", api.TopicConfig{Partitions: 1})
	succeed(t, err)
	_, err = b.Group("g").Reset(t.Context(), api.ResetOptions{Topics: []string{"t"}, To: api.Earliest})
	succeed(t, err)

	var first map[int32]string
	groups := 0
	for id, s := range c.running {
		metadata, listed, described := askKafka[*kmsg.MetadataResponse](t, s.KafkaAddr(), &kmsg.MetadataRequest{}), map[int32]string{}, map[int32]string{}
		for _, b := range metadata.Brokers {
			listed[b.NodeID] = fmt.Sprint(b.Host, ":", b.Port)
		}
		for _, b := range askKafka[*kmsg.DescribeClusterResponse](t, s.KafkaAddr(), &kmsg.DescribeClusterRequest{}).Brokers {
			described[b.NodeID] = fmt.Sprint(b.Host, ":", b.Port)
		}
		if first == nil {
			first = listed
		}
		if !slices.Equal(slices.Sorted(maps.Values(listed)), slices.Sorted(maps.Values(addresses))) || !maps.Equal(listed, first) || !maps.Equal(listed, described) {
			t.Errorf("%s lists %v and describes %v, of %v", id, listed, described, addresses)
		}
		partition := metadata.Topics[0].Partitions[0]
		coordinator := askKafka[*kmsg.FindCoordinatorResponse](t, s.KafkaAddr(), &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
		if listed[partition.Leader] != addresses[leader] || coordinator.NodeID != partition.Leader || len(partition.ISR) != 3 {
			t.Errorf("%s tells of %+v and %+v, but %s leads", id, partition, coordinator, leader)
		}
		groups += len(askKafka[*kmsg.ListGroupsResponse](t, s.KafkaAddr(), &kmsg.ListGroupsRequest{}).Groups)
	}
	if groups != 1 {
		t.Errorf("the group is listed %d times", groups)
	}
}
