package contestant

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"

	"github.com/fanlog/fanlog/server"
)

const hostVariable = "BENCH_HOST_FANLOG"

// heapFloor is the garbage that "fanlog serve" lets gather between collections.
// Without it a profile would overstate the collector's part.
const heapFloor = 32 << 20

// A Host is a second process of this program that runs package server, as
// "fanlog serve" does, and can also be asked about its heap and its CPU.
type Host struct {
	orders  *json.Encoder
	answers *json.Decoder
}

// An order goes to the host's standard input, and has one field set.
type order struct {
	StartProfile string // the file to write
	StopProfile  bool
	Heap         bool
}

type answer struct {
	Heap  uint64
	Error string
}

// CanBeHosted reports whether the contestant is fanlog with default settings.
func (c *Contestant) CanBeHosted() bool {
	return c == Fanlog || c == FanlogMQTT || c == FanlogByAMQP || c == LeanFanlogByAMQP
}

// StartHosted starts fanlog in a [Host]. The program must call [ServeIfHost].
func (c *Contestant) StartHosted(ctx context.Context, disk Disk) (*Server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &Server{driver: c.driver, disk: disk}
	s.command = func() (*exec.Cmd, error) {
		cmd := exec.Command(self, filepath.Join(s.dir, "data"), s.Address)
		cmd.Env = append(os.Environ(), hostVariable+"="+c.Name)
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		s.Host = &Host{json.NewEncoder(in), json.NewDecoder(out)}
		return cmd, errors.Join(inErr, outErr)
	}
	return s, s.open(ctx)
}

// Heap collects the garbage, and returns the bytes that remain in use, with
// the goroutines' stacks.
func (h *Host) Heap() (uint64, error) {
	a, err := h.ask(order{Heap: true})
	return a.Heap, err
}

// Profile writes a CPU profile to a file, until stop is called.
func (h *Host) Profile(path string) (stop func() error, err error) {
	_, err = h.ask(order{StartProfile: path})
	return func() error {
		_, err := h.ask(order{StopProfile: true})
		return err
	}, err
}

func (h *Host) ask(o order) (a answer, err error) {
	err = h.orders.Encode(o)
	if err == nil {
		err = h.answers.Decode(&a)
	}
	if a.Error != "" {
		err = errors.New(a.Error)
	}
	return a, err
}

// ServeIfHost returns at once, unless [Contestant.StartHosted] started this process. It
// then serves until its standard input ends, and exits.
func ServeIfHost() {
	if os.Getenv(hostVariable) == "" {
		return
	}
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) // as "fanlog serve" does
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		obey(os.Stdin, os.Stdout)
	}()
	config := server.Config{Data: os.Args[1], RESP: os.Args[2], MQTT: server.Off, Kafka: server.Off, AMQP: server.Off, HTTP: server.Off, Logger: slog.Default()}
	switch os.Getenv(hostVariable) {
	case FanlogMQTT.Name:
		config.RESP, config.MQTT = config.MQTT, config.RESP
	case FanlogByAMQP.Name, LeanFanlogByAMQP.Name:
		config.RESP, config.AMQP = config.AMQP, config.RESP
	}
	if err := server.Run(ctx, config); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func obey(in io.Reader, out io.Writer) {
	orders, answers := json.NewDecoder(in), json.NewEncoder(out)
	var profile *os.File
	var ballast []byte
	for {
		var o order
		var a answer
		err := orders.Decode(&o)
		switch {
		case err != nil:
			return
		case o.Heap:
			a.Heap = LiveHeap()
		case o.StopProfile:
			pprof.StopCPUProfile()
			runtime.KeepAlive(ballast)
			ballast, err = nil, profile.Close()
		default:
			ballast = make([]byte, heapFloor)
			profile, err = os.Create(o.StartProfile)
			if err == nil {
				err = pprof.StartCPUProfile(profile)
			}
		}
		if err != nil {
			a.Error = err.Error()
		}
		if answers.Encode(a) != nil {
			return
		}
	}
}

// LiveHeap is [Host.Heap] for this process.
func LiveHeap() uint64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlasts one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc + stats.StackInuse
}
