package amqp

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

var (
	rabbitAddress = flag.String("rabbitmq", "", `compare with the RabbitMQ at this loopback address, or with "start" one that the test starts, as in CI`)
	update        = flag.Bool("update", false, "write RabbitMQ's answers into the scripts in testdata")
	seeds         = flag.Int("seeds", 20, "how many random scenarios to compare")
)

// rabbitServer is Debian's own script. The one on PATH changes to the user and the folders of the system's service.
const rabbitServer = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// oracle returns the address of a RabbitMQ. Starting one takes long, so that is done only in CI, or if asked for.
func oracle(t *testing.T) string {
	if *rabbitAddress != "" && *rabbitAddress != "start" {
		return *rabbitAddress
	}
	if *rabbitAddress == "" && os.Getenv("CI") != "true" {
		t.Skip("pass -rabbitmq start to compare with Debian's rabbitmq-server")
	}
	dir, port, epmdPort := t.TempDir(), freePort(t), freePort(t)
	config := "listeners.tcp.1 = 127.0.0.1:" + port + "\ndistribution.listener.interface = 127.0.0.1\nlog.console.level = error\n"
	succeed(t, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), []byte(config), 0o600))
	// The epmd that Erlang would start listens on every interface, and outlives the node.
	spawn(t, exec.Command("epmd", "-address", "127.0.0.1", "-port", epmdPort))
	node := exec.Command(rabbitServer, "-noinput")
	node.Dir, node.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "HOME=" + dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + epmdPort,
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}", "RABBITMQ_NODENAME=oracle@localhost",
		"RABBITMQ_DIST_PORT=" + freePort(t), "RABBITMQ_LOGS=-", "RABBITMQ_ALLOW_INPUT=true",
	}
	for name, file := range map[string]string{
		"CONF_ENV_FILE": "env.conf", "CONFIG_FILE": "rabbitmq.conf", "ADVANCED_CONFIG_FILE": "advanced.config",
		"ENABLED_PLUGINS_FILE": "plugins", "MNESIA_BASE": "data", "LOG_BASE": "log",
	} {
		node.Env = append(node.Env, "RABBITMQ_"+name+"="+filepath.Join(dir, file))
	}
	spawn(t, node)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		conn, err := amqp091.Dial("amqp://127.0.0.1:" + port)
		if err == nil {
			conn.Close()
			return "127.0.0.1:" + port
		}
		if time.Now().After(deadline) {
			t.Fatalf("RabbitMQ has not started: %v", err)
		}
	}
}

func spawn(t *testing.T, cmd *exec.Cmd) {
	if err := cmd.Start(); err != nil {
		t.Fatalf("install Debian's rabbitmq-server: %v", err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
}

func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	succeed(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
