package contestant

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	// peerMemory bounds what a peer may take.
	peerMemory = 8 << 30
	startTime  = 5 * time.Minute
)

// A Server is a running contestant.
type Server struct {
	// Address is the "host:port" that clients connect to.
	Address string
	// Host is nil unless the server was started by [Contestant.StartHosted].
	Host *Host

	driver  driver
	disk    Disk
	dir     string
	command func() (*exec.Cmd, error)
	process *os.Process
	exited  chan struct{}
	// companions end with the server: the other nodes of a cluster, or RabbitMQ's epmd.
	companions []*Server
}

// Start runs the contestant's program in a new folder on the disk.
func (c *Contestant) Start(ctx context.Context, program Program, disk Disk) (*Server, error) {
	switch d := c.driver.(type) {
	case clusterDriver:
		return c.startCluster(ctx, d, program, disk)
	case rabbitDriver:
		return c.startRabbit(ctx, program, disk)
	}
	s := c.newServer(program, disk, c.driver.arguments)
	return s, s.open(ctx)
}

func (c *Contestant) newServer(program Program, disk Disk, argumentsFor func(dir, address string) ([]string, error)) *Server {
	s := &Server{driver: c.driver, disk: disk}
	s.command = func() (*exec.Cmd, error) {
		arguments, err := argumentsFor(s.dir, s.Address)
		cmd := exec.Command(program.Path, arguments...)
		if !c.IsFanlog() {
			cmd.Env = append(os.Environ(), fmt.Sprint("GOMEMLIMIT=", peerMemory))
		}
		return cmd, err
	}
	return s
}

// reserve gives the server an address and a folder.
func (s *Server) reserve() (err error) {
	s.Address, err = freeAddress()
	if err != nil {
		return err
	}
	s.dir, err = os.MkdirTemp(s.disk.Dir, "server-")
	return err
}

func (s *Server) open(ctx context.Context) error {
	if err := s.reserve(); err != nil {
		return err
	}
	if err := s.Launch(ctx); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Launch starts the process, as after [Server.Kill], and waits until it answers.
func (s *Server) Launch(ctx context.Context) error {
	if err := s.spawn(); err != nil {
		return err
	}
	return s.await(ctx, 2*time.Millisecond, func(ctx context.Context) error {
		conn, err := s.Dial(ctx)
		if err == nil {
			conn.Close()
		}
		return err
	})
}

func (s *Server) spawn() error {
	cmd, err := s.command()
	if err != nil {
		return err
	}
	if err := s.disk.slowDown(cmd); err != nil {
		return err
	}
	log, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if err := startProcess(cmd); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // a server never ends well: it is killed, or its log says why
	}()
	return nil
}

// await tries at intervals until ready succeeds.
func (s *Server) await(ctx context.Context, interval time.Duration, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return s.Explain(err)
		case <-ctx.Done():
			return fmt.Errorf("the server did not become ready: %w", err)
		case <-time.After(interval):
		}
	}
}

// Dial opens a connection.
func (s *Server) Dial(ctx context.Context) (Conn, error) { return s.driver.dial(ctx, s.Address) }

// CPU returns the user and system time that the processes of all nodes have
// used, or 0 where the system does not tell.
func (s *Server) CPU() time.Duration {
	used := processCPU(s.process.Pid)
	for _, other := range s.companions {
		used += other.CPU()
	}
	return used
}

// Resident returns the bytes of memory that the process has, or 0 where the
// system does not tell.
func (s *Server) Resident() int64 { return processMemory(s.process.Pid, "VmRSS") }

// PeakResident returns the most that [Server.Resident] has been.
func (s *Server) PeakResident() int64 { return processMemory(s.process.Pid, "VmHWM") }

// Explain adds the server's log to an error, if the server has ended.
func (s *Server) Explain(err error) error {
	select {
	case <-s.exited:
		log, _ := os.ReadFile(s.logPath())
		return fmt.Errorf("%w; the server ended, and its log begins:\n%.4000s", err, bytes.TrimSpace(log))
	default:
		return err
	}
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "server.log") }

// Kill ends the process without warning, and keeps its folder.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	select {
	case <-s.exited:
	default:
		killProcess(s.process)
		<-s.exited
	}
}

// Close kills the server and removes its folder.
func (s *Server) Close() error {
	var err error
	for _, other := range s.companions {
		err = errors.Join(err, other.Close())
	}
	s.Kill()
	return errors.Join(err, os.RemoveAll(s.dir))
}

// output runs a program to its end, and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaints)
	}
	return string(bytes.TrimSpace(printed)), nil
}
