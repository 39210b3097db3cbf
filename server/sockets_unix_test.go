//go:build unix

package server

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/test/capped"
)

// serveWithFewFiles prints its address, and stores messages in new files once its input ends.
func serveWithFewFiles(t *testing.T) {
	capped.To(t, 128<<20)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: 128}); err != nil {
		t.Fatal(err)
	}
	s := start(t.Context(), t, Config{Data: t.TempDir(), MinFree: -1, HTTP: Off, RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off})
	fmt.Println(s.RESPAddr())
	if _, err := io.ReadAll(os.Stdin); err != nil {
		t.Fatal(err)
	}
	const partitions = 70
	if _, err := s.Broker().CreateTopic(t.Context(), "t", api.TopicConfig{Partitions: partitions}); err != nil {
		t.Fatal(err)
	}
	for p := range partitions {
		if _, err := s.Broker().Publish(t.Context(), api.Message{Topic: "t", Partition: &p, Value: make([]byte, 70<<10)}); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
}

func TestIdleConnectionsLeaveStorageItsFiles(t *testing.T) {
	// The limit holds for a whole process, so the server runs in one of its own.
	const inChild = "FANLOG_TEST_FEW_FILES"
	if os.Getenv(inChild) != "" {
		serveWithFewFiles(t)
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	input, err := child.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	pipe, err := child.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	output := bufio.NewReader(pipe)
	address, _ := output.ReadString('\n')
	address = strings.TrimSpace(address)
	for range 64 {
		dial(t, address).exchange("PING\n", "+PONG")
	}
	for range 100 {
		dial(t, address).exchange("", "-UNAVAILABLE the server has the 64 connections that its limit on open files allows")
	}
	input.Close()
	rest, _ := io.ReadAll(output)
	if err := child.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, rest)
	}
}

func TestTheClustersPortTakesTheSocketsThatClientsMayNot(t *testing.T) {
	budget := &socketBudget{forClients: 1, total: 2}
	if !budget.take(budget.forClients) {
		t.Fatal("the first client is refused")
	}
	n := &node{gate: &gate{sockets: budget}}
	if _, err := (&httpFront{node: n}).forward(t.Context(), "tcp", "0:80"); err == nil || !strings.Contains(err.Error(), "ulimit -n") {
		t.Fatalf("relaying past the limit gives %v", err)
	}

	listener := nodeListener{listen(t), budget}
	defer listener.Close()
	accepted := make(chan net.Conn, 3)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
		}
	}()
	dial(t, listener.Addr().String())
	first := <-accepted
	if _, err := dial(t, listener.Addr().String()).reader.ReadByte(); err == nil || len(accepted) > 0 {
		t.Fatal("a caller past the limit is served")
	}
	first.Close()
	dial(t, listener.Addr().String())
	(<-accepted).Close()
	if open := budget.open.Load(); open != 1 {
		t.Errorf("%d sockets are counted, want the client's", open)
	}
}
