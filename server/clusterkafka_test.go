package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
)

// kafkaUser starts an idempotent producer on a topic, and a member of the group
// of the same name.
type kafkaUser func(t *testing.T, seeds []string, topic string, heard func(value string)) (produce func(value string) error)

func TestKafkaClientsFollowAFailover(t *testing.T) {
	users := map[string]kafkaUser{"franz": useFranz, "sarama": useSarama}
	if _, err := exec.LookPath("kcat"); err == nil || os.Getenv("CI") == "true" {
		users["kcat"] = useKcat
	}
	if hasKafkaPython(t) {
		users["python"] = useKafkaPython
	}
	ids := []string{"a", "b", "c"}
	c := planNodes(t, ids...)
	for _, config := range c.configs {
		for name := range users {
			config.Topics = append(config.Topics, Topic{Name: name, Config: api.TopicConfig{Partitions: 1}})
		}
	}
	c.start(ids...)
	c.settle()
	var seeds []string
	for _, id := range ids {
		c.configs[id].Kafka = c.running[id].KafkaAddr()
		seeds = append(seeds, c.configs[id].Kafka)
	}
	var heard sync.Map
	producers := map[string]func(string) error{}
	for name, use := range users {
		producers[name] = use(t, seeds, name, func(value string) { heard.Store(name+" "+value, true) })
	}
	var sent []string
	allGoOn := func(when string) {
		sent = append(sent, when)
		for _, produce := range producers {
			succeed(t, produce(when))
		}
		for name := range users {
			eventually(t, name+" goes on "+when, func() bool { _, ok := heard.Load(name + " " + when); return ok })
		}
	}
	allGoOn("at first")
	// Each goes in turn, so both the leader and whichever node a client has chosen do.
	for _, id := range ids {
		c.stop(id)
		allGoOn("without " + id)
		c.start(id)
		c.settle()
	}

	for name := range users {
		topic, err := c.running["a"].Broker().Topic(t.Context(), name)
		succeed(t, err)
		page, err := topic.Read(t.Context(), api.ReadOptions{Limit: 100})
		succeed(t, err)
		if !slices.EqualFunc(page.Messages, sent, func(m api.Record, want string) bool { return string(m.Value) == want }) {
			t.Errorf("%s has stored %+v", name, page.Messages)
		}
	}
}

func useFranz(t *testing.T, seeds []string, topic string, heard func(string)) func(string) error {
	c, err := kgo.NewClient(kgo.SeedBrokers(seeds...), kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic), kgo.DefaultProduceTopic(topic),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.HeartbeatInterval(100*time.Millisecond))
	succeed(t, err)
	var polling sync.WaitGroup
	t.Cleanup(func() { polling.Wait(); c.Close() })
	polling.Go(func() {
		for t.Context().Err() == nil {
			c.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) { heard(string(r.Value)) })
		}
	})
	return func(value string) error {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		defer cancel()
		record := kgo.StringRecord(value)
		if key, _, keyed := strings.Cut(value, ":"); keyed {
			record.Key = []byte(key)
		}
		return c.ProduceSync(ctx, record).FirstErr()
	}
}

type saramaHandler func(string)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (heard saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for m := range claim.Messages() {
		heard(string(m.Value))
		session.MarkMessage(m, "")
	}
	return nil
}

func useSarama(t *testing.T, seeds []string, topic string, heard func(string)) func(string) error {
	config := sarama.NewConfig()
	config.Producer.Idempotent, config.Producer.RequiredAcks, config.Net.MaxOpenRequests = true, sarama.WaitForAll, 1
	config.Producer.Return.Successes, config.Producer.Retry.Max = true, 100
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Retry.Backoff, config.Consumer.Group.Rebalance.Retry.Backoff = 100*time.Millisecond, 100*time.Millisecond
	config.Consumer.Group.Heartbeat.Interval = 100 * time.Millisecond
	producer, err := sarama.NewSyncProducer(seeds, config)
	succeed(t, err)
	group, err := sarama.NewConsumerGroup(seeds, topic, config)
	succeed(t, err)
	var consuming sync.WaitGroup
	t.Cleanup(func() { consuming.Wait(); group.Close(); producer.Close() })
	consuming.Go(func() {
		for t.Context().Err() == nil {
			_ = group.Consume(t.Context(), []string{topic}, saramaHandler(heard)) // it returns at every rebalance
		}
	})
	return func(value string) error {
		_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: topic, Value: sarama.StringEncoder(value)})
		return err
	}
}

func useKcat(t *testing.T, seeds []string, topic string, heard func(string)) func(string) error {
	kcat := func(args string) *exec.Cmd {
		// Without -E it exits when it has no connection, as at every change of leader.
		return exec.CommandContext(t.Context(), "kcat", strings.Fields("-E -X reconnect.backoff.max.ms=200 -b "+strings.Join(seeds, ",")+" "+args)...)
	}
	producer := kcat("-P -X enable.idempotence=true -t " + topic)
	consumer := kcat("-u -X auto.offset.reset=earliest -X heartbeat.interval.ms=100 -G " + topic + " " + topic)
	in, inErr := producer.StdinPipe()
	out, outErr := consumer.StdoutPipe()
	succeed(t, errors.Join(inErr, outErr, producer.Start(), consumer.Start()))
	var reading sync.WaitGroup
	t.Cleanup(func() { reading.Wait(); _, _ = producer.Wait(), consumer.Wait() }) // both were killed
	reading.Go(func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			heard(lines.Text())
		}
	})
	return func(value string) error {
		// It reads a block at a time, and skips empty lines.
		_, err := io.WriteString(in, fmt.Sprintln(value)+strings.Repeat("\n", 4096))
		return err
	}
}

// systemPython is the one that the system's packages are for.
const systemPython = "/usr/bin/python3"

func hasKafkaPython(t *testing.T) bool {
	has := exec.Command(systemPython, "-c", "import kafka").Run() == nil || os.Getenv("CI") == "true"
	if !has {
		t.Log("kafka-python is left out: install python3-kafka")
	}
	return has
}

// useKafkaPython has a client that never goes back to its seeds.
func useKafkaPython(t *testing.T, seeds []string, topic string, heard func(string)) func(string) error {
	client := exec.CommandContext(t.Context(), systemPython, "testdata/kafka_python.py", strings.Join(seeds, ","), topic)
	client.Stderr = t.Output()
	in, inErr := client.StdinPipe()
	out, outErr := client.StdoutPipe()
	succeed(t, errors.Join(inErr, outErr, client.Start()))
	var reading sync.WaitGroup
	t.Cleanup(func() { reading.Wait(); _ = client.Wait() }) // it was killed
	reading.Go(func() {
		for lines := bufio.NewScanner(out); lines.Scan(); {
			heard(lines.Text())
		}
	})
	return func(value string) error {
		_, err := fmt.Fprintln(in, value)
		return err
	}
}
