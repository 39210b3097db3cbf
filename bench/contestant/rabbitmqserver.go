package contestant

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// findRabbit prefers Debian's own script to its wrapper on PATH, which changes to
// the user and the folders of the system's service.
func findRabbit(context.Context, string) (Program, error) {
	path, err := LookPath("/usr/lib/rabbitmq/bin/rabbitmq-server", "rabbitmq-server")
	if err != nil {
		return Program{}, err
	}
	script, err := filepath.EvalSymlinks(path)
	home := filepath.Base(filepath.Dir(filepath.Dir(script)))
	return Program{path, strings.Replace(home, "_server-", " ", 1)}, err
}

// startRabbit gives the node an epmd of its own. The one that Erlang would start
// listens on every interface, and outlives the node.
func (c *Contestant) startRabbit(ctx context.Context, program Program, disk Disk) (*Server, error) {
	epmd, err := startEpmd(ctx, Disk{Dir: disk.Dir})
	if err != nil {
		return nil, err
	}
	s := &Server{driver: c.driver, disk: disk, companions: []*Server{epmd}}
	s.command = func() (*exec.Cmd, error) {
		arguments, err := c.driver.arguments(s.dir, s.Address)
		if err != nil {
			return nil, err
		}
		distribution, err := freeAddress()
		cmd := exec.Command(program.Path, arguments...)
		cmd.Dir, cmd.Env = s.dir, rabbitEnvironment(s.dir, portOf(epmd.Address), portOf(distribution))
		return cmd, err
	}
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, epmd.Close())
	}
	return s, nil
}

func rabbitEnvironment(dir, epmdPort, distributionPort string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"LANG=C.UTF-8",
		"HOME=" + dir,
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + epmdPort,
		// These also reach the short-lived node that RabbitMQ runs to start an epmd.
		"ERL_AFLAGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_NODENAME=bench@localhost",
		"RABBITMQ_DIST_PORT=" + distributionPort,
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(dir, "rabbitmq-env.conf"),
		"RABBITMQ_CONFIG_FILE=" + filepath.Join(dir, "rabbitmq.conf"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + filepath.Join(dir, "advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + filepath.Join(dir, "enabled_plugins"),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(dir, "data"),
		"RABBITMQ_LOG_BASE=" + dir,
		"RABBITMQ_LOGS=-",
		// With this the script becomes the node, in place of waiting for it.
		"RABBITMQ_ALLOW_INPUT=true",
	}
}

func (rabbitDriver) arguments(dir, address string) ([]string, error) {
	config := fmt.Appendf(nil, "listeners.tcp.1 = %s\ndistribution.listener.interface = 127.0.0.1\n"+
		"vm_memory_high_watermark.absolute = %d\nlog.console.level = warning\n", address, int64(peerMemory))
	return []string{"-noinput"}, os.WriteFile(filepath.Join(dir, "rabbitmq.conf"), config, 0o600)
}

func startEpmd(ctx context.Context, disk Disk) (_ *Server, err error) {
	path, err := LookPath("epmd")
	if err != nil {
		return nil, err
	}
	s := &Server{disk: disk}
	s.command = func() (*exec.Cmd, error) {
		return exec.Command(path, "-address", "127.0.0.1", "-port", portOf(s.Address)), nil
	}
	if err := s.reserve(); err != nil {
		return nil, err
	}
	err = s.spawn()
	if err == nil {
		err = s.await(ctx, 2*time.Millisecond, func(ctx context.Context) error {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Address)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
