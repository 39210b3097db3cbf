package amqp

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/internal/broker"
	"github.com/fanlog/fanlog/internal/protocol/amqpform"
)

// rawClient sends what no library would.
type rawClient struct {
	testing.TB
	socket net.Conn
	in     *bufio.Reader
}

func loginFrames(heartbeat uint16, capabilities ...string) []byte {
	var able amqpform.Table
	for _, name := range capabilities {
		able = able.With(name, amqpform.Bool(true))
	}
	properties := amqpform.Table("").With("capabilities", amqpform.Nested(able))
	buf := beginMethod([]byte(protocolHeader), 0, connectionStart.ok()).longString(string(properties)).shortString("PLAIN").longString("\x00guest\x00guest").shortString("en_US").end()
	buf = beginMethod(buf, 0, connectionTune.ok()).short(10).long(minFrameBytes).short(heartbeat).end()
	buf = beginMethod(buf, 0, connectionOpen).shortString("/").shortString("").bit(false).end()
	return beginMethod(buf, 1, channelOpen).shortString("").end()
}

// dialRaw returns a client whose channel 1 is open.
func dialRaw(t testing.TB, address string, heartbeat uint16) *rawClient {
	socket, err := net.Dial("tcp", address)
	succeed(t, err)
	t.Cleanup(func() { socket.Close() })
	c := &rawClient{t, socket, bufio.NewReader(socket)}
	c.send(loginFrames(heartbeat))
	c.await(channelOpen.ok())
	return c
}

func (c *rawClient) send(frames []byte) {
	_, err := c.socket.Write(frames)
	succeed(c, err)
}

func (c *rawClient) next() (f frame, err error) {
	succeed(c, c.socket.SetReadDeadline(time.Now().Add(patience)))
	start, err := c.in.Peek(frameStartBytes)
	if err != nil {
		return f, err
	}
	whole := make([]byte, binary.BigEndian.Uint32(start[3:])+frameOverhead)
	if _, err := io.ReadFull(c.in, whole); err != nil {
		return f, err
	}
	f, _, _, err = cutFrame(whole, len(whole))
	return f, err
}

// await passes over all other frames.
func (c *rawClient) await(wanted methodID) *reader {
	c.Helper()
	for {
		f, err := c.next()
		succeed(c, err)
		if id, r := methodOf(f); f.kind == frameMethod && id == wanted {
			return r
		}
	}
}

func publishFrame(queue string) []byte {
	return beginMethod(nil, 1, basicPublish).short(0).shortString("").shortString(queue).bit(false).end()
}

func headerFrame(buf []byte, class uint16, size uint64) []byte {
	return beginFrame(buf, frameHeader, 1).short(class).short(0).longLong(size).short(0).end()
}

func consumeFrame(buf []byte, queue, tag string) []byte {
	return beginMethod(buf, 1, basicConsume).short(0).shortString(queue).shortString(tag).bit(false).longString("").end()
}

var declareFrame = beginMethod(nil, 1, queueDeclare).short(0).shortString("").raw("\x04").longString("").end()

var badFrames = map[string]struct {
	frames []byte
	code   uint16
}{
	"no end":                  {[]byte{frameMethod, 0, 1, 0, 0, 0, 4, 0, 90, 0, 10, 0}, 501},
	"too large":               {beginFrame(nil, frameBody, 1).raw(strings.Repeat("x", 5000)).end(), 501},
	"unknown type":            {beginFrame(nil, 9, 1).end(), 501},
	"fields missing":          {beginMethod(nil, 1, queueDeclare).short(0).end(), 501},
	"heartbeat on a channel":  {beginFrame(nil, frameHeartbeat, 1).end(), 505},
	"body on channel 0":       {beginFrame(nil, frameBody, 0).raw("x").end(), 505},
	"body alone":              {beginFrame(nil, frameBody, 1).raw("x").end(), 505},
	"header alone":            {headerFrame(nil, classBasic, 1), 505},
	"no header":               {beginFrame(publishFrame("q"), frameBody, 1).raw("x").end(), 505},
	"no body":                 {append(headerFrame(publishFrame("q"), classBasic, 1), publishFrame("q")...), 505},
	"header of another class": {headerFrame(publishFrame("q"), classQueue, 1), 505},
	"unopened channel":        {beginMethod(nil, 2, txSelect).end(), 504},
	"second open":             {beginMethod(nil, 1, channelOpen).shortString("").end(), 504},
	"method on channel 0":     {beginMethod(nil, 0, txSelect).end(), 504},
	"server's method":         {beginMethod(nil, 1, txSelect.ok()).end(), 503},
	"prefetch by size":        {beginMethod(nil, 1, basicQoS).long(1).short(1).bit(false).end(), 540},
	"consumer tag twice":      {consumeFrame(consumeFrame(declareFrame, "", "c"), "", "c"), 530},
}

func sendBadFrames(t *testing.T, address string) {
	for name, bad := range badFrames {
		t.Run(name, func(t *testing.T) {
			c := dialRaw(t, address, 0)
			c.send(bad.frames)
			r := c.await(connectionClose)
			if code, text := r.Short(), r.ShortString(); code != bad.code {
				t.Errorf("got %d %s, want %d", code, text, bad.code)
			}
		})
	}
}

func TestABadFrameClosesItsConnectionAndNoOther(t *testing.T) {
	d := startDoor(t, broker.Options{})
	bystander := d.channel()
	sendBadFrames(t, d.address)
	succeed(t, bystander.Tx())
}

func TestAnotherProtocolIsToldWhichThisIs(t *testing.T) {
	socket, err := net.Dial("tcp", startDoor(t, broker.Options{}).address)
	succeed(t, err)
	defer socket.Close()
	_, err = socket.Write([]byte("AMQP\x03\x01\x00\x00"))
	succeed(t, err)
	answer, err := io.ReadAll(socket)
	succeed(t, err)
	expect(t, "the answer", string(answer), protocolHeader)
}

// FuzzConnection sends any bytes on an open channel. The door must end the connection, and give back all that it has charged.
func FuzzConnection(f *testing.F) {
	for _, bad := range badFrames {
		f.Add(bad.frames)
	}
	f.Add(content{"\x20\x00\x00\x00\x00\x08\x02CCA\x00\x00\x00\x00", []byte("x")}.append(append(consumeFrame(declareFrame, "", ""), publishFrame("q")...), 1, minFrameBytes))
	d := startDoor(f, broker.Options{})
	f.Fuzz(func(t *testing.T, frames []byte) {
		ours, theirs := net.Pipe()
		go func() {
			go io.Copy(io.Discard, theirs) //nolint:errcheck // it ends with the pipe
			_, _ = theirs.Write(append(loginFrames(0), frames...))
			theirs.Close()
		}()
		d.server.Take(ours)
		if _, err := ours.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("the connection is not closed: %v", err)
		}
		expect(t, "bytes charged", d.broker.Buffers().Used(), 0)
	})
}
