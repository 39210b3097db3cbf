package amqpclients

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/fanlog/fanlog/server"
)

const (
	// systemPython is the one that the system's packages are for.
	systemPython = "/usr/bin/python3"
	javaClient   = "/usr/share/java/amqp-client.jar"
	classPath    = javaClient + ":/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"
	// patience bounds a whole program, on a busy machine.
	patience = 4 * time.Minute
)

func TestPika(t *testing.T) {
	need(t, systemPython, "-c", "import pika")
	run(t, systemPython, "pika_client.py")
}

func TestJavaClient(t *testing.T) {
	need(t, "test", "-f", javaClient)
	run(t, "java", "-XX:TieredStopAtLevel=1", "-cp", classPath, "JavaClient.java")
}

func TestAmqplib(t *testing.T) {
	need(t, "test", "-d", "testdata/amqplib/node_modules/amqplib")
	run(t, "node", "amqplib/client.js")
}

func TestCelery(t *testing.T) {
	need(t, systemPython, "-c", "import celery")
	run(t, systemPython, "-B", "celery_client.py")
}

// need skips the test unless a probe succeeds. In CI it fails instead.
func need(t *testing.T, probe ...string) {
	t.Helper()
	err := exec.Command(probe[0], probe[1:]...).Run()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%q: %v", probe, err)
	}
	if err != nil {
		t.Skipf("%q fails: .ci/install says what to install", probe)
	}
}

// run gives a program in testdata a server of its own.
func run(t *testing.T, program string, arguments ...string) {
	t.Helper()
	t.Parallel()
	s, err := server.Start(t.Context(), server.Config{
		Data: t.TempDir(), AMQP: "0", HTTP: server.Off, RESP: server.Off, MQTT: server.Off, Kafka: server.Off,
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, append(arguments, "amqp://"+s.AMQPAddr())...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "testdata", t.Output(), t.Output()
	// An interrupt lets the program end the processes that it has started.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second
	if err := cmd.Run(); err != nil {
		t.Errorf("%s: %v", cmd, err)
	}
	if err := s.Close(); err != nil {
		t.Error(err)
	}
}
