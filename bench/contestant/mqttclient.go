package contestant

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// The first bytes of MQTT's packets.
const (
	mqttConnect     = 0x10
	mqttConnack     = 0x20
	mqttPublish     = 0x30
	mqttPuback      = 0x40
	mqttSubscribe   = 0x82
	mqttSuback      = 0x90
	mqttUnsubscribe = 0xA2
	mqttUnsuback    = 0xB0
	mqttDisconnect  = 0xE0

	mqttRetain, mqttQoS1 = 1, 2 // flags of a publish
)

// MQTT is a client that does little enough for the server to be what is measured.
type MQTT struct {
	socket net.Conn
	in     *bufio.Reader
	out    []byte
	lastID uint16
	acked  uint16
	// reader is the connection of the session that Reader has opened.
	reader *MQTT
}

// DialMQTT connects with a session that is kept, or without an id a clean one.
func DialMQTT(ctx context.Context, address, id string) (*MQTT, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := &MQTT{socket: socket, in: bufio.NewReaderSize(socket, 64)}
	hello := append(appendText(nil, "MQTT"), 4, 0, 0, 0)
	if id == "" {
		hello[7] = 2
	}
	if err := c.exchange(mqttConnect, appendText(hello, id), mqttConnack, 0); err != nil {
		socket.Close()
		return nil, err
	}
	return c, nil
}

func appendText(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func (c *MQTT) begin(first byte, length int) {
	c.out = binary.AppendUvarint(append(c.out, first), uint64(length))
}

// flush also gives the answers their time.
func (c *MQTT) flush() error {
	err := c.socket.SetDeadline(time.Now().Add(Patience))
	if err == nil && len(c.out) > 0 {
		_, err = c.socket.Write(c.out)
	}
	c.out = c.out[:0]
	return err
}

// next returns a packet, which is valid until the next call.
func (c *MQTT) next() (first byte, body []byte, err error) {
	first, err = c.in.ReadByte()
	if err != nil {
		return 0, nil, err
	}
	length, err := binary.ReadUvarint(c.in)
	if err == nil {
		body, err = c.in.Peek(int(length))
	}
	_, _ = c.in.Discard(len(body)) // what was peeked at is there
	return first, body, err
}

// exchange sends a packet, and checks the type and the last byte of its answer.
func (c *MQTT) exchange(first byte, body []byte, answer, code byte) error {
	c.begin(first, len(body))
	c.out = append(c.out, body...)
	if err := c.flush(); err != nil {
		return err
	}
	got, body, err := c.next()
	if err == nil && (got != answer || len(body) == 0 || body[len(body)-1] != code) {
		err = fmt.Errorf("the server answered %x %x", got, body)
	}
	return err
}

// Subscribe waits for the subscription to be granted at that QoS.
func (c *MQTT) Subscribe(filter string, qos byte) error {
	return c.exchange(mqttSubscribe, append(appendText([]byte{0, 1}, filter), qos), mqttSuback, qos)
}

// Unsubscribe waits for its answer.
func (c *MQTT) Unsubscribe(filter string) error {
	return c.exchange(mqttUnsubscribe, appendText([]byte{0, 1}, filter), mqttUnsuback, 1)
}

// Leave disconnects, and waits for the server to close the connection, which
// leaves the ports of this side free at once.
func (c *MQTT) Leave() error {
	defer c.Close()
	c.begin(mqttDisconnect, 0)
	if err := c.flush(); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, c.in)
	return err
}

// Close implements [Conn].
func (c *MQTT) Close() {
	c.socket.Close()
	if c.reader != nil {
		c.reader.Close()
	}
}

// Declare implements [Conn]. The readers make their own sessions.
func (*MQTT) Declare(context.Context, Layout) error { return nil }

// Stored implements [Conn].
func (*MQTT) Stored(context.Context, Layout) (int64, error) {
	return 0, errors.New("MQTT cannot count what is stored")
}

// Publish implements [Conn].
func (c *MQTT) Publish(_ context.Context, l Layout, messages []Message) error {
	flags := byte(mqttQoS1)
	if l.Live {
		flags = 0
	}
	for _, m := range messages {
		c.add(flags, l.Topic, m.Value)
	}
	return c.finish()
}

// Retain publishes a retained message to each topic.
func (c *MQTT) Retain(topics []string, value []byte) error {
	for _, topic := range topics {
		c.add(mqttQoS1|mqttRetain, topic, value)
	}
	return c.finish()
}

func nextID(id uint16) uint16 { return max(id+1, 1) }

func (c *MQTT) add(flags byte, topic string, value []byte) {
	c.begin(mqttPublish|flags, 2+len(topic)+int(flags&mqttQoS1)+len(value))
	c.out = appendText(c.out, topic)
	if flags&mqttQoS1 != 0 {
		c.lastID = nextID(c.lastID)
		c.out = binary.BigEndian.AppendUint16(c.out, c.lastID)
	}
	c.out = append(c.out, value...)
}

// finish sends what was added, and checks each acknowledgement.
func (c *MQTT) finish() error {
	c.widen()
	err := c.flush()
	for err == nil && c.acked != c.lastID {
		var first byte
		var body []byte
		c.acked = nextID(c.acked)
		first, body, err = c.next()
		if err == nil && (first != mqttPuback || len(body) != 2 || binary.BigEndian.Uint16(body) != c.acked) {
			err = fmt.Errorf("the server answered publish %d with %x %x", c.acked, first, body)
		}
	}
	return err
}

// widen gives a connection that has work a large buffer, which idle ones go without.
func (c *MQTT) widen() { c.in = bufio.NewReaderSize(c.in, 256<<10) }

// Reader implements [Conn].
func (c *MQTT) Reader(ctx context.Context, l Layout, n int) (_ Reader, err error) {
	if l.Live {
		return c.Read, c.Subscribe(l.Topic, 0)
	}
	c.reader, err = DialMQTT(ctx, c.socket.RemoteAddr().String(), l.ReaderName(n))
	if err != nil {
		return nil, err
	}
	return c.reader.Read, c.reader.Subscribe(l.Topic, 1)
}

// Read is a [Reader] of the connection's subscriptions.
func (c *MQTT) Read(_ context.Context, limit int, see func(Received)) (func() error, error) {
	c.widen()
	for n := 0; n < limit && (n == 0 || c.in.Buffered() > 0); n++ {
		first, body, err := c.next()
		if err != nil {
			return nothingToFinish, err
		}
		if first&^(mqttQoS1|mqttRetain) != mqttPublish || len(body) < 2 {
			return nothingToFinish, fmt.Errorf("the server sent %x %x in place of a new message", first, body)
		}
		body = body[2+binary.BigEndian.Uint16(body):]
		if first&mqttQoS1 != 0 {
			c.out, body = append(c.out, mqttPuback, 2, body[0], body[1]), body[2:]
		}
		see(Received{Value: body})
	}
	return nothingToFinish, c.flush()
}
