package server

import (
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/fanlog/fanlog/api"
)

// logFile returns a logger, and a function that counts the matches in what it has written.
func logFile(t *testing.T) (*slog.Logger, func(pattern string) int) {
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	succeed(t, err)
	t.Cleanup(func() { file.Close() })
	return slog.New(slog.NewTextHandler(file, nil)), func(pattern string) int {
		text, err := os.ReadFile(file.Name())
		succeed(t, err)
		return len(regexp.MustCompile(pattern).FindAll(text, -1))
	}
}

// sayAndLeave returns once the server has hung up.
func sayAndLeave(t *testing.T, address, text string) {
	socket, err := net.Dial("tcp", address)
	succeed(t, err)
	defer socket.Close()
	_, err = io.WriteString(socket, text)
	succeed(t, err)
	_, _ = io.Copy(io.Discard, socket) // a reset is a hang-up too
}

func TestEveryDoorLogsARefusedClientOnce(t *testing.T) {
	logger, count := logFile(t)
	s := start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: "0", MQTT: "0", Kafka: "0", AMQP: "0", Logger: logger})
	succeed(t, s.Broker().Accounts().SetUsers(t.Context(), api.UserConfig{Name: "ana", Role: "admin", Password: "a long secret"}))
	for _, c := range []struct{ address, text, line string }{
		{s.MQTTAddr(), "\x10\x0e\x00\x04MQTT\x04\x02\x00\x00\x00\x02d1", `door=MQTT .*client=d1 cause=.*needs a login`},
		{s.HTTPAddr(), "GET /queues HTTP/1.0\r\nUser-Agent: probe\r\n\r\n", `door=HTTP .*client=probe cause=.*needs a login`},
		{s.RESPAddr(), "PING\r\nQUIT\r\n", `door=RESP .*cause=.*needs a login`},
		{s.RESPAddr(), "AUTH ana wrong\r\nQUIT\r\n", `door=RESP .*cause=.*is wrong`},
		// A Metadata request, and then one that is too short.
		{s.KafkaAddr(), "\x00\x00\x00\x10\x00\x03\x00\x01\x00\x00\x00\x01\x00\x02k1\x00\x00\x00\x00\x00\x00\x00\x02\x00\x03", `refused a connection" door=Kafka .*client=k1 cause=.*needs a login`},
	} {
		for range 3 {
			sayAndLeave(t, c.address, c.text)
		}
		if got := count(c.line); got != 1 {
			t.Errorf("the log has %d lines like %s", got, c.line)
		}
	}
	if got := count("a login has failed.*ana"); got != 1 {
		t.Errorf("the log has %d failed logins", got)
	}
}

func TestTheCauseOfARefusedKafkaBatchIsLogged(t *testing.T) {
	logger, count := logFile(t)
	s := start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: "off", MQTT: "off", Kafka: "0", AMQP: "0", Logger: logger, Topics: []Topic{{Name: "orders"}}})
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.KafkaAddr()), kgo.ClientID("shop"))
	succeed(t, err)
	defer producer.Close()
	record := &kgo.Record{Topic: "orders", Headers: []kgo.RecordHeader{{Key: "big", Value: make([]byte, 70_000)}}}
	if producer.ProduceSync(t.Context(), record).FirstErr() == nil {
		t.Fatal("headers past the limit were accepted")
	}
	if got := count(`refused a batch" door=Kafka .*client=shop cause=.*header_bytes`); got != 1 {
		t.Errorf("the log has %d lines with the cause", got)
	}
}

func TestEveryDoorLogsAFailedHandshakeOnce(t *testing.T) {
	logger, count := logFile(t)
	config := tlsConfig(t, issue(t, "authority", nil))
	config.MQTT, config.Kafka, config.Logger = "0", "0", logger
	s := start(t.Context(), t, config)
	for door, address := range map[string]string{"HTTP": s.HTTPAddr(), "RESP": s.RESPAddr(), "MQTT": s.MQTTAddr(), "Kafka": s.KafkaAddr()} {
		for range 3 {
			sayAndLeave(t, address, "this is not TLS\r\n")
		}
		eventually(t, door+" has logged it once", func() bool { return count("door="+door+" .*TLS handshake failed") == 1 })
	}
}
