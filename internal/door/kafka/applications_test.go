package kafka

import (
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	kafkago "github.com/segmentio/kafka-go"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/httpapi"
)

// systemPython is the one that the system's packages are for.
const systemPython = "/usr/bin/python3"

// TestApplicationsNeedOnlyTheAddress runs programs whose clients have their default settings,
// against a broker that validates.
func TestApplicationsNeedOnlyTheAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		script string
		probe  []string // succeeds if all that it needs is installed
		want   string
	}{
		{"kafka_python.py", []string{systemPython, "-c", "import kafka"}, "['fresh', 'orders', 'tuned']\n3 1\n600000\n[9, 6000]\nStable\n2\n"},
		{
			"confluent_python.py", []string{systemPython, "-c", "import avro, confluent_kafka, google.protobuf, jsonschema, requests"},
			"[None, 'INVALID_RECORD', None, 'INVALID_RECORD', None, 'INVALID_RECORD']\nTrue\nTrue\nTrue\nTrue\n[1]\n40401\n",
		},
		{
			"kafkajs/registry.js", []string{"node", "-e", `require.resolve("./testdata/kafkajs/node_modules/@kafkajs/confluent-schema-registry")`},
			strings.Repeat(`{"total":{"cents":7}}`+"\n", 3),
		},
	} {
		t.Run(c.script, func(t *testing.T) {
			if err := exec.Command(c.probe[0], c.probe[1:]...).Run(); err != nil && os.Getenv("CI") == "true" {
				t.Fatalf("%q: %v", c.probe, err)
			} else if err != nil {
				t.Skipf("%q fails: .ci/install says what to install", c.probe)
			}
			d := openDoor(t)
			ok(d.Schemas().SetConfig(d.ctx, "", api.SchemaConfig{Validate: true}))
			registry := httptest.NewServer(httpapi.New(d.core, httpapi.Options{}))
			defer registry.Close()
			program := exec.CommandContext(d.ctx, c.probe[0], "testdata/"+c.script, d.addr, registry.URL)
			program.Stderr = t.Output()
			out, err := program.Output()
			if err != nil || string(out) != c.want {
				t.Errorf("%v, with output\n%s\nwant\n%s", err, out, c.want)
			}
		})
	}
}

func TestKafkaGoCreatesWritesAndReadsInAGroup(t *testing.T) {
	d := openDoor(t)
	conn := must(kafkago.DialContext(d.ctx, "tcp", d.addr))
	defer conn.Close()
	ok(conn.CreateTopics(kafkago.TopicConfig{Topic: "users", NumPartitions: 1, ReplicationFactor: 1, ConfigEntries: []kafkago.ConfigEntry{
		{ConfigName: "segment.ms", ConfigValue: "600000"}, {ConfigName: "compression.type", ConfigValue: "lz4"},
	}}))
	same(t, "partitions of a new topic", len(must(conn.ReadPartitions("fresh"))), 3)

	transport, value := new(kafkago.Transport), strings.Repeat("words ", 1000)
	defer transport.CloseIdleConnections()
	writer := &kafkago.Writer{Addr: kafkago.TCP(d.addr), Topic: "users", Transport: transport}
	ok(writer.WriteMessages(d.ctx, kafkago.Message{Value: []byte(value)}))
	ok(writer.Close())

	reader := kafkago.NewReader(kafkago.ReaderConfig{Brokers: []string{d.addr}, Topic: "users", GroupID: "billing", MaxWait: tick})
	same(t, "the value is whole", string(must(reader.ReadMessage(d.ctx)).Value) == value, true)
	ok(reader.Close())
}
