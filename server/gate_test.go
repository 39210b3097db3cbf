package server

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/door/metrics"
)

// startLimited starts a memory server with the HTTP and RESP doors on free ports.
func startLimited(t *testing.T, limits api.Limits) *Server {
	t.Helper()
	return start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: "0", MQTT: Off, Kafka: Off, AMQP: Off, Limits: limits})
}

// eventually waits for something that follows from a client's going.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it never came true that %s", what)
		}
	}
}

func TestDoorsShareOneLimitOnConnections(t *testing.T) {
	s := startLimited(t, api.Limits{Connections: 2})
	first := dial(t, s.RESPAddr())
	first.exchange("PING\n", "+PONG")
	dial(t, s.HTTPAddr()).exchange("GET /healthz HTTP/1.1\nHost: localhost\n\n", "HTTP/1.1 200")

	dial(t, s.RESPAddr()).exchange("", "-UNAVAILABLE the server has its limit of 2 connections")
	dial(t, s.HTTPAddr()).exchange("", "HTTP/1.1 503")
	first.exchange("QUIT\n", "+OK")
	eventually(t, "its place is free again", func() bool {
		p := dial(t, s.RESPAddr())
		defer p.conn.Close()
		fmt.Fprint(p.conn, "PING\r\n")
		line, _ := p.reader.ReadString('\n')
		return line == "+PONG\r\n"
	})
}

func TestASlowReaderIsServedAndAStalledOneCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, socket := net.Pipe()
		conn := &gatedConn{socketConn: socketConn{socket}, meter: new(metrics.Door), gate: &gate{logger: slog.New(slog.DiscardHandler)}}
		go func() {
			for range 3 {
				time.Sleep(stallTime - time.Second)
				if _, err := io.ReadFull(client, make([]byte, stallBytes)); err != nil {
					t.Error(err)
				}
			}
		}()
		if n, err := conn.Write(make([]byte, 4*stallBytes)); n != 3*stallBytes || !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("wrote %d bytes, and then got %v", n, err)
		}
	})
}

func TestHalfSentRequestsCannotTakeAllMemory(t *testing.T) {
	const size, limit = 1 << 20, 4 << 20
	s := startLimited(t, api.Limits{RequestBytes: size, BufferedBytes: limit})
	half := strings.Repeat("x", size-100<<10)
	var hoarders []peer
	refusals := make(chan string, 16)
	for i := range cap(refusals) {
		p, start := dial(t, s.RESPAddr()), fmt.Sprintf("*2\r\n$4\r\nECHO\r\n$%d\r\n", size-100)
		if i%2 == 1 {
			p.conn.Close()
			p, start = dial(t, s.HTTPAddr()), fmt.Sprintf("POST /publish/t HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", size)
		}
		hoarders = append(hoarders, p)
		go fmt.Fprint(p.conn, start+half)
		go func() {
			answer, _ := io.ReadAll(p.reader)
			refusals <- string(answer)
		}()
	}
	for told := false; !told; {
		told = strings.Contains(<-refusals, "buffered_bytes")
	}
	if used := s.broker.Buffers().Used(); used > limit {
		t.Errorf("%d bytes are buffered, past the limit of %d", used, limit)
	}
	dial(t, s.RESPAddr()).exchange("PUBLISH t small\n", ":0")

	for _, p := range hoarders {
		p.conn.Close()
	}
	eventually(t, "all is given back", func() bool { return s.broker.Buffers().Used() == 0 })
	dial(t, s.HTTPAddr()).exchange(fmt.Sprintf("POST /publish/t HTTP/1.0\nContent-Length: %d\n\n%s", len(half), half), "HTTP/1.0 200")
}

func TestAThousandBusyClientsThatDropLeaveNothingBehind(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("open files are counted in /proc")
	}
	s := startLimited(t, api.Limits{})
	if _, err := s.Broker().CreateQueue(t.Context(), "q", api.QueueConfig{Filters: []string{"t"}}); err != nil {
		t.Fatal(err)
	}
	files := func() int {
		open, _ := os.ReadDir("/proc/self/fd")
		return len(open)
	}
	// Once both doors have answered, all of the server's own goroutines run.
	dial(t, s.RESPAddr()).exchange("PING\n", "+PONG")
	dial(t, s.HTTPAddr()).exchange("GET /healthz HTTP/1.1\nHost: localhost\n\n", "HTTP/1.1 200")
	goroutinesBefore, filesBefore := runtime.NumGoroutine(), files()
	var clients []peer
	for range 250 {
		for _, c := range []struct{ address, hello, want, work string }{
			{s.RESPAddr(), "SUBSCRIBE t\n", ":1", ""},
			{s.RESPAddr(), "PING\n", "+PONG", "PUBLISH t a\nPUBLISH t b\n*3\n$7\nPUBL"},
			{s.HTTPAddr(), "GET /subscribe?filter=t HTTP/1.1\nHost: localhost\n\n", ": subscribed", ""},
			{s.HTTPAddr(), "GET /healthz HTTP/1.1\nHost: localhost\n\n", "HTTP/1.1 200", "POST /queues/q/pull HTTP/1.1\nHost: localhost\nContent-Length: 13\n\n{\"wait\":\"1h\"}"},
		} {
			p := dial(t, c.address)
			p.exchange(c.hello, c.want)
			fmt.Fprint(p.conn, strings.ReplaceAll(c.work, "\n", "\r\n"))
			clients = append(clients, p)
		}
	}
	for _, p := range clients {
		if err := errors.Join(p.conn.(*net.TCPConn).SetLinger(0), p.conn.Close()); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "goroutines and files are back at their start", func() bool {
		return runtime.NumGoroutine() <= goroutinesBefore && files() <= filesBefore
	})
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Broker().Publish(t.Context(), api.Message{Topic: "t"}); !errors.Is(err, api.ErrClosed) {
		t.Errorf("a publish after Close gave %v", err)
	}
}
