package mqtt

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/storage/disk"
	"github.com/fanlog/fanlog/internal/storage/format"
	"github.com/fanlog/fanlog/internal/storage/state"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	ok(err)
	return value
}

// rig is a door on a disk whose power can be cut. Its clients come by pipes, so
// that it can run in a bubble, where a test knows when nothing more will come.
type rig struct {
	api.Broker
	t       *testing.T
	ctx     context.Context
	version byte
	options broker.Options
	door    Options
	disk    *disk.Sim
	server  *Server
	stop    func()
}

// inVersions runs a test in a bubble for each version, or for both.
func inVersions(t *testing.T, test func(*rig), versions ...byte) {
	if len(versions) == 0 {
		versions = []byte{4, 5}
	}
	for _, version := range versions {
		t.Run(fmt.Sprint("level", version), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := &rig{t: t, ctx: t.Context(), version: version, disk: disk.NewSim(uint64(version))}
				r.options = broker.Options{State: state.NewMemory(func() error { return r.disk.Step() }), SegmentBytes: 1 << 20}
				r.start()
				defer func() { r.stop() }()
				test(r)
			})
		})
	}
}

func (r *rig) start() {
	r.options.Disk = r.disk
	b := must(broker.Open(r.options))
	r.Broker, r.server = b.Namespace(""), New(b, r.door)
	r.stop = func() {
		ok(r.server.Shutdown(context.Background()))
		b.Close()
		if used := b.Buffers().Used(); used != 0 {
			r.t.Errorf("%d bytes are still charged to the budget", used)
		}
	}
}

// logBook is a log that a test can read.
type logBook struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

// count counts the lines that have all of the parts.
func (l *logBook) count(parts ...string) (n int) {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.Lines(l.text.String()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			n++
		}
	}
	return n
}

// logged restarts the broker with a log.
func (r *rig) logged() *logBook {
	book := new(logBook)
	r.options.Logger = slog.New(slog.NewTextHandler(book, nil))
	r.door.Logger = r.options.Logger
	r.restart()
	return book
}

// inFormat1 starts afresh, as the release of that format.
func (r *rig) inFormat1(defaults broker.SessionDefaults) {
	r.stop()
	r.disk, r.options.State = disk.NewSim(1), state.NewMemory(func() error { return r.disk.Step() })
	r.options.Format, r.options.SessionDefaults = format.V1, defaults
	r.start()
}

func (r *rig) restart() {
	r.stop()
	r.disk = r.disk.Restart()
	r.start()
}

// kill cuts the power, and starts the broker again on what has reached the disk.
func (r *rig) kill() {
	r.disk.Cut()
	r.stop()
	r.disk = r.disk.Reboot()
	r.start()
}

func (r *rig) publish(topic, value string) {
	must(r.Publish(r.ctx, api.Message{Topic: topic, Value: []byte(value)}))
}

func (r *rig) retain(topic, value string) {
	must(r.Publish(r.ctx, api.Message{Topic: topic, Value: []byte(value), Retain: true}))
}

func (r *rig) wantCounts(queue string, want api.Counts) {
	r.t.Helper()
	synctest.Wait()
	got := must(must(r.Queue(r.ctx, queue)).Info(r.ctx)).Counts
	got.TotalReceived, got.TotalCompleted = 0, 0
	if got != want {
		r.t.Fatalf("queue %s has %+v, want %+v", queue, got, want)
	}
}

func (r *rig) wantNoQueue(name string) {
	r.t.Helper()
	synctest.Wait()
	if _, err := r.Queue(r.ctx, name); !errors.Is(err, api.ErrNotFound) {
		r.t.Fatalf("opening queue %s: %v, want it gone", name, err)
	}
}

// The parts of a packet, beside an int for a byte and a string with its length.
type (
	u16   uint16
	u32   uint32
	raw   string
	props []any // left out in version 3.1.1
	parts []any
)

// peer is a client that spells out each packet, sharing no code with the door.
type peer struct {
	t       *testing.T
	version byte
	socket  net.Conn

	mu      sync.Mutex
	packets [][]byte
	closed  bool
}

func (r *rig) dialDeaf() *peer {
	ours, theirs := net.Pipe()
	server := r.server
	go server.Run(func() { server.serveSocket(theirs) })
	return &peer{t: r.t, version: r.version, socket: ours}
}

func (r *rig) dial() *peer {
	p := r.dialDeaf()
	go p.listen()
	return p
}

func (p *peer) listen() {
	for in := bufio.NewReader(p.socket); ; {
		first, _ := in.ReadByte()
		length, err := binary.ReadUvarint(in)
		body := make([]byte, length)
		if err == nil {
			_, err = io.ReadFull(in, body)
		}
		p.mu.Lock()
		p.closed = err != nil
		if p.closed {
			p.mu.Unlock()
			return
		}
		p.packets = append(p.packets, append(binary.AppendUvarint([]byte{first}, length), body...))
		p.mu.Unlock()
	}
}

func (p *peer) spell(all ...any) (b []byte) {
	for _, part := range all {
		switch part := part.(type) {
		case int:
			b = append(b, byte(part))
		case u16:
			b = binary.BigEndian.AppendUint16(b, uint16(part))
		case u32:
			b = binary.BigEndian.AppendUint32(b, uint32(part))
		case raw:
			b = append(b, part...)
		case string:
			b = append(b, p.spell(u16(len(part)), raw(part))...)
		case parts:
			b = append(b, p.spell(part...)...)
		case props:
			if list := p.spell(part...); p.version == 5 {
				b = append(binary.AppendUvarint(b, uint64(len(list))), list...)
			}
		default:
			panic(part)
		}
	}
	return b
}

// packet spells a first byte and a body.
func (p *peer) packet(all parts) []byte {
	body := p.spell(all[1:]...)
	return append(binary.AppendUvarint(p.spell(all[0]), uint64(len(body))), body...)
}

// send writes packets at once.
func (p *peer) send(packets ...parts) *peer {
	var b []byte
	for _, one := range packets {
		b = append(b, p.packet(one)...)
	}
	p.write(b)
	return p
}

// write leaves it to the expectations that follow to notice a close.
func (p *peer) write(b []byte) { _, _ = p.socket.Write(b) }

// take returns all that has come, once nothing more will without time passing.
func (p *peer) take() [][]byte {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	packets := p.packets
	p.packets = nil
	return packets
}

// expect checks that just these packets have come.
func (p *peer) expect(packets ...parts) *peer {
	p.t.Helper()
	var want [][]byte
	for _, one := range packets {
		want = append(want, p.packet(one))
	}
	if got := p.take(); !slices.EqualFunc(got, want, bytes.Equal) {
		p.t.Fatalf("got  %.100q\nwant %.100q", got, want)
	}
	return p
}

// expectEnd checks for a close, and in version 5 a DISCONNECT before it.
func (p *peer) expectEnd(reason byte) {
	p.t.Helper()
	got := p.closes()
	if p.version < 5 && len(got) == 0 {
		return
	}
	if len(got) != 1 || got[0][0] != 0xE0 || bodyOf(got[0])[0] != reason {
		p.t.Fatalf("got %q, want a close for reason %#x", got, reason)
	}
}

func (p *peer) closes() [][]byte {
	p.t.Helper()
	time.Sleep(2 * quietTime)
	got := p.take()
	if !p.isClosed() {
		p.t.Fatalf("the connection is open, after %q", got)
	}
	return got
}

func (p *peer) isClosed() bool {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

// expectRefusal checks the CONNACK's code in the peer's version. None is -1.
func (p *peer) expectRefusal(v4, v5 int) {
	p.t.Helper()
	got, want := p.closes(), map[byte]int{3: v4, 4: v4, 5: v5}[p.version]
	if want < 0 && len(got) == 0 {
		return
	}
	if len(got) != 1 || got[0][0] != 0x20 || !bytes.HasPrefix(bodyOf(got[0]), []byte{0, byte(want)}) {
		p.t.Fatalf("got %q, want a refusal with code %#x", got, want)
	}
}

func bodyOf(packet []byte) []byte {
	_, n := binary.Uvarint(packet[1:])
	return packet[1+n:]
}

func (p *peer) drop() {
	p.socket.Close()
	synctest.Wait()
}

// hello describes a CONNECT.
type hello struct {
	id             string
	keep           bool // the session, for an hour in version 5 unless props say otherwise
	keepAlive      u16
	props          props
	will           parts // its properties, topic and payload
	flags          int
	user, password string
	bridge         bool
}

func (p *peer) hello(h hello) *peer {
	tail := parts{h.id, h.will}
	if !h.keep {
		h.flags |= 0x02
	} else if h.props == nil {
		h.props = props{0x11, u32(3600)}
	}
	if h.will != nil {
		h.flags |= 0x04
	}
	if h.user != "" {
		h.flags, tail = h.flags|0xC0, append(tail, h.user, h.password)
	}
	name, level := "MQTT", int(p.version)
	if level == 3 {
		name = "MQIsdp"
	}
	if h.bridge {
		level |= 0x80
	}
	return p.send(parts{0x10, name, level, h.flags, h.keepAlive, h.props, tail})
}

// connect checks the CONNACK, and leaves what follows it to be expected.
func (r *rig) connect(h hello, present bool) *peer {
	r.t.Helper()
	p := r.dial().hello(h)
	time.Sleep(2 * quietTime)
	got := p.take()
	if len(got) == 0 || got[0][0] != 0x20 || bodyOf(got[0])[1] != 0 || (bodyOf(got[0])[0] == 1) != present {
		r.t.Fatalf("got %q, want a CONNACK with session present %v", got, present)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.packets = append(got[1:], p.packets...)
	return p
}

func (r *rig) clean(id string) *peer { return r.connect(hello{id: id}, false) }

// kinds runs a test with a session of each kind.
func kinds(t *testing.T, test func(r *rig, p *peer), versions ...byte) {
	for name, keep := range map[string]bool{"clean": false, "kept": true} {
		t.Run(name, func(t *testing.T) {
			inVersions(t, func(r *rig) { test(r, r.connect(hello{id: "d", keep: keep}, false)) }, versions...)
		})
	}
}

// subscribe expects the SUBACK, and then just those packets.
func (p *peer) subscribe(filter string, options int, then ...parts) *peer {
	p.t.Helper()
	p.send(parts{0x82, u16(99), props{}, filter, options})
	return p.expect(append([]parts{{0x90, u16(99), props{}, options & 3}}, then...)...)
}

// The flags of a PUBLISH.
const (
	qos0, qos1, qos2 = 0, 2, 4
	retain, dup      = 1, 8
)

func publish(flags int, topic string, id u16, payload raw, properties ...any) parts {
	if flags&(qos1|qos2) == 0 {
		return parts{0x30 | flags, topic, props(properties), payload}
	}
	return parts{0x30 | flags, topic, id, props(properties), payload}
}

func puback(id u16) parts  { return parts{0x40, id} }
func pubrec(id u16) parts  { return parts{0x50, id} }
func pubrel(id u16) parts  { return parts{0x62, id} }
func pubcomp(id u16) parts { return parts{0x70, id} }

var pingreq, pingresp, disconnect = parts{0xC0}, parts{0xD0}, parts{0xE0}

// settle lets the broker's timers do what is due.
func (r *rig) settle() { time.Sleep(time.Second) }
