package server

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// widen spreads the default namespace over three shards, and gives it topics of six partitions.
func (c *nodes) widen(topics ...string) {
	c.settle()
	c.must("a", "PUT /ns/default", `{"shards":3}`)
	for _, name := range topics {
		eventually(c.T, "there is a topic "+name, func() bool {
			_, err := c.running["a"].Broker().EnsureTopic(c.Context(), name, api.TopicConfig{Partitions: 6})
			return err == nil
		})
	}
}

// sliceLeaders returns them once each slice has another.
func (c *nodes) sliceLeaders() (leaders []string) {
	c.rest("a", "the slices' leaders are spread", func(status jsonform.ClusterStatus) bool {
		leaders = nil
		for _, s := range status.Shards[1:] {
			leaders = append(leaders, s.Leader)
		}
		return len(slices.Compact(slices.Sorted(slices.Values(leaders)))) == 3
	})
	return leaders
}

// askOn makes a request on a bare connection, in a version that has no tagged fields.
func askOn[R kmsg.Response](t *testing.T, conn net.Conn, request kmsg.Request) R {
	t.Helper()
	_, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 0))
	succeed(t, err)
	var size uint32
	succeed(t, binary.Read(conn, binary.BigEndian, &size))
	frame, response := make([]byte, size), request.ResponseKind()
	_, err = io.ReadFull(conn, frame)
	succeed(t, err)
	succeed(t, response.ReadFrom(frame[4:]))
	return response.(R)
}

// servedOn returns the partitions of a topic whose produces, fetches and lists of offsets are not sent elsewhere.
func servedOn(t *testing.T, conn net.Conn, topic string) (served [3][]int32) {
	produce, fetch, list := kmsg.ProduceRequestTopic{Topic: topic}, kmsg.FetchRequestTopic{Topic: topic}, kmsg.ListOffsetsRequestTopic{Topic: topic}
	for p := range int32(6) {
		produce.Partitions = append(produce.Partitions, kmsg.ProduceRequestTopicPartition{Partition: p, Records: []byte("only its leader can tell that this is no batch")})
		fetch.Partitions = append(fetch.Partitions, kmsg.FetchRequestTopicPartition{Partition: p})
		list.Partitions = append(list.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p, Timestamp: -1})
	}
	produced := askOn[*kmsg.ProduceResponse](t, conn, &kmsg.ProduceRequest{Version: 7, Acks: -1, Topics: []kmsg.ProduceRequestTopic{produce}}).Topics[0].Partitions
	fetched := askOn[*kmsg.FetchResponse](t, conn, &kmsg.FetchRequest{Version: 4, Topics: []kmsg.FetchRequestTopic{fetch}}).Topics[0].Partitions
	listed := askOn[*kmsg.ListOffsetsResponse](t, conn, &kmsg.ListOffsetsRequest{Version: 1, Topics: []kmsg.ListOffsetsRequestTopic{list}}).Topics[0].Partitions
	for p := range int32(6) {
		for i, code := range []int16{produced[p].ErrorCode, fetched[p].ErrorCode, listed[p].ErrorCode} {
			if code != kerr.NotLeaderForPartition.Code {
				served[i] = append(served[i], p)
			}
		}
	}
	return served
}

// keyOrder is what one consumer has read of lines such as "key:3", whose numbers count from 0 for each key.
type keyOrder struct {
	mu   sync.Mutex
	next map[string]int
	// read counts the lines, without repeats.
	read int
}

func (o *keyOrder) hear(t *testing.T, line string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	key, number, _ := strings.Cut(line, ":")
	switch n, _ := strconv.Atoi(number); {
	case n > o.next[key]:
		t.Errorf("%s came before %s:%d", line, key, o.next[key])
	case n == o.next[key]:
		o.next[key], o.read = n+1, o.read+1
	}
}

func (o *keyOrder) hasRead(count int) func() bool {
	return func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return o.read == count
	}
}

func TestKafkaClientsGoStraightToAWideNamespacesLeadersAndOutlastOne(t *testing.T) {
	users := map[string]kafkaUser{"franz": useFranz}
	if hasKafkaPython(t) {
		users["python"] = useKafkaPython
	}
	ids := []string{"a", "b", "c", "d"} // so that each slice has a node that does not keep it
	c := planNodes(t, ids...)
	c.start(ids...)
	c.widen("franz", "python")

	var seeds, natives, leaders []string
	conns := map[string]net.Conn{}
	for _, id := range ids {
		seeds, natives = append(seeds, c.running[id].KafkaAddr()), append(natives, c.running[id].RESPAddr())
		conn, err := net.Dial("tcp", c.running[id].KafkaAddr())
		succeed(t, err)
		defer conn.Close()
		conns[id] = conn
	}
	// isStraight reports whether a node names those leaders, and serves only what it leads itself.
	isStraight := func(id string) bool {
		metadata := askOn[*kmsg.MetadataResponse](t, conns[id], &kmsg.MetadataRequest{Version: 5, Topics: []kmsg.MetadataRequestTopic{{Topic: new("franz")}}})
		addresses, partitions := map[int32]string{}, metadata.Topics[0].Partitions
		for _, b := range metadata.Brokers {
			addresses[b.NodeID] = fmt.Sprint(b.Host, ":", b.Port)
		}
		var own []int32
		for _, p := range partitions {
			if leader := leaders[p.Partition%3]; addresses[p.Leader] != c.running[leader].KafkaAddr() || len(p.ISR) != 3 {
				return false
			} else if leader == id {
				own = append(own, p.Partition)
			}
		}
		coordinator := askOn[*kmsg.FindCoordinatorResponse](t, conns[id], &kmsg.FindCoordinatorRequest{CoordinatorKey: "g"})
		return len(partitions) == 6 && coordinator.NodeID == partitions[0].Leader && fmt.Sprint(servedOn(t, conns[id], "franz")) == fmt.Sprint([3][]int32{own, own, own})
	}
	eventually(t, "every node sends clients to the leaders", func() bool {
		leaders = c.sliceLeaders()
		return !slices.ContainsFunc(ids, func(id string) bool { return !isStraight(id) })
	})

	orders, producers := map[string]*keyOrder{}, map[string]func(string) error{}
	for name, use := range users {
		order := &keyOrder{next: map[string]int{}}
		orders[name], producers[name] = order, use(t, seeds, name, func(line string) { order.hear(t, line) })
	}
	b, err := client.Dial(t.Context(), strings.Join(natives, ","))
	succeed(t, err)
	defer b.Close()
	native := &keyOrder{next: map[string]int{}}
	consuming, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() {
		err := b.Group("native").Consume(consuming, api.JoinOptions{Topics: []string{"franz", "python"}}, func(_ context.Context, r api.Record) error {
			native.hear(t, r.Topic+string(r.Value))
			return nil
		})
		if err != nil {
			t.Errorf("the Go consumer: %v", err)
		}
	})
	const keys, round = 12, 36
	sent := 0
	goOn := func(when string, meanwhile func()) {
		var sending sync.WaitGroup
		for name, produce := range producers {
			sending.Go(func() {
				for n := sent; n < sent+round; n++ {
					if err := produce(fmt.Sprint(n%keys, ":", n/keys)); err != nil {
						t.Errorf("%s %s: %v", name, when, err)
						return
					}
				}
			})
		}
		meanwhile()
		sending.Wait()
		sent += round
		for name, order := range orders {
			eventually(t, name+" reads all "+when, order.hasRead(sent))
		}
		eventually(t, "the Go consumer reads all "+when, native.hasRead(sent*len(users)))
	}
	goOn("at first", func() {})
	for _, lost := range []string{leaders[1], leaders[0]} {
		c.configs[lost].Kafka, c.configs[lost].RESP = c.running[lost].KafkaAddr(), c.running[lost].RESPAddr()
		goOn("without "+lost, func() { c.stop(lost) })
		delete(conns, lost)
		if lost == leaders[1] {
			c.start(lost)
			c.rest(lost, "it is back", func(jsonform.ClusterStatus) bool { return c.running[lost].node.Ready() == nil })
		}
	}
	for _, conn := range conns { // which have outlived both changes
		servedOn(t, conn, "franz")
	}
	topic, err := b.Topic(t.Context(), "franz")
	succeed(t, err)
	info, err := topic.Info(t.Context())
	succeed(t, err)
	for _, p := range info.Partitions {
		sent -= int(p.Messages)
	}
	if sent != 0 {
		t.Errorf("the idempotent producer has stored %d messages too many", -sent)
	}
}

func TestKafkaClientsOfAWideNamespaceAreToldToRetryWhileNoShardHasAMajority(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	c.start("a", "b", "c")
	c.widen("t")
	connect := func() net.Conn {
		conn, err := net.Dial("tcp", c.running["a"].KafkaAddr())
		succeed(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	metadata := func(conn net.Conn) *kmsg.MetadataResponse {
		return askOn[*kmsg.MetadataResponse](t, conn, &kmsg.MetadataRequest{Version: 5, Topics: []kmsg.MetadataRequestTopic{{Topic: new("t")}}})
	}
	old := connect()
	metadata(old)
	c.stop("b")
	c.stop("c")
	eventually(t, "the topic has no leader", func() bool { return metadata(old).Topics[0].ErrorCode == kerr.LeaderNotAvailable.Code })

	created := askOn[*kmsg.CreateTopicsResponse](t, old, &kmsg.CreateTopicsRequest{Version: 4, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "new", NumPartitions: 3}}})
	if err := kerr.ErrorForCode(created.Topics[0].ErrorCode); !kerr.IsRetriable(err) {
		t.Errorf("a new topic gets %v", err)
	}
	if answer := metadata(connect()); len(answer.Brokers) == 0 || answer.Topics[0].ErrorCode != kerr.LeaderNotAvailable.Code {
		t.Errorf("a new connection is told %+v", answer)
	}
}

func TestAKafkaClientUsesAWideNamespaceThroughOneNode(t *testing.T) {
	c := planNodes(t, "a", "b", "c")
	only := listen(t)
	c.configs["a"].KafkaListener = only
	for _, config := range c.configs { // as behind a load balancer
		config.KafkaAdvertise = only.Addr().String()
	}
	c.start("a", "b", "c")
	c.widen()
	c.sliceLeaders()
	kafka, err := kgo.NewClient(kgo.SeedBrokers(only.Addr().String()))
	succeed(t, err)
	defer kafka.Close()
	admin := kadm.NewClient(kafka)
	_, err = admin.CreateTopic(t.Context(), 6, 3, nil, "t")
	succeed(t, err)
	if brokers, err := admin.ListBrokers(t.Context()); len(brokers) != 1 {
		t.Errorf("the one address is listed as %+v (%v), of which librdkafka would keep one", brokers, err)
	}

	order := &keyOrder{next: map[string]int{}}
	produce := useFranz(t, []string{only.Addr().String()}, "t", func(line string) { order.hear(t, line) })
	for n := range 24 {
		succeed(t, produce(fmt.Sprint(n%12, ":", n/12)))
		if n%12 == 11 { // so the second half finds a fetch that waits
			eventually(t, "all is read", order.hasRead(n+1))
		}
	}
	ends, err := admin.ListEndOffsets(t.Context(), "t")
	succeed(t, err)
	deleted, err := admin.DeleteRecords(t.Context(), ends.Offsets())
	succeed(t, err)
	var count int64
	deleted.Each(func(r kadm.DeleteRecordsResponse) { count += r.LowWatermark })
	if count != 24 || deleted.Error() != nil {
		t.Errorf("it has deleted %+v", deleted)
	}
}
