package contestant

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"time"
)

// Frame types, and methods as their class and number.
const (
	amqpMethod, amqpHeader, amqpBody, amqpFrameEnd = 1, 2, 3, 0xCE

	connectionStartOK = 10<<16 | 11
	connectionTuneOK  = 10<<16 | 31
	connectionOpen    = 10<<16 | 40
	connectionClose   = 10<<16 | 50
	channelOpen       = 20<<16 | 10
	channelClose      = 20<<16 | 40
	basicQos          = 60<<16 | 10
	basicConsume      = 60<<16 | 20
	basicPublish      = 60<<16 | 40
	basicDeliver      = 60<<16 | 60
	basicAck          = 60<<16 | 80
	confirmSelect     = 85<<16 | 10

	amqpFrameMax = 128 << 10
)

// leanAMQPConn publishes and consumes on a socket of its own, and leaves the rest to the library.
type leanAMQPConn struct {
	*rabbitConn
	socket    net.Conn
	in        *bufio.Reader
	frame     []byte // the payload that was last read
	out       []byte
	published uint64
}

func dialLean(ctx context.Context, address string, library *rabbitConn) (Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		library.Close()
		return nil, err
	}
	c := &leanAMQPConn{rabbitConn: library, socket: socket, in: bufio.NewReaderSize(socket, 256<<10)}
	if err := c.handshake(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *leanAMQPConn) handshake() error {
	tune := binary.BigEndian.AppendUint32([]byte{0, 1}, amqpFrameMax)
	return c.converse(
		[]byte("AMQP\x00\x00\x09\x01"),
		appendMethod(nil, 0, connectionStartOK, "\x00\x00\x00\x00\x05PLAIN\x00\x00\x00\x0c\x00guest\x00guest\x05en_US"),
		appendMethod(appendMethod(nil, 0, connectionTuneOK, string(tune)+"\x00\x00"), 0, connectionOpen, "\x01/\x00\x00"),
		appendMethod(nil, 1, channelOpen, "\x00"),
		appendMethod(nil, 1, confirmSelect, "\x00"),
	)
}

// converse sends requests that are each answered by one method.
func (c *leanAMQPConn) converse(requests ...[]byte) error {
	for _, request := range requests {
		if err := c.write(request); err != nil {
			return err
		}
		if _, _, err := c.readMethod(); err != nil {
			return err
		}
	}
	return nil
}

func (c *leanAMQPConn) Close() {
	c.socket.Close()
	c.rabbitConn.Close()
}

func (c *leanAMQPConn) Publish(_ context.Context, l Layout, messages []Message) error {
	c.bodies.reset()
	c.out = c.out[:0]
	for _, m := range messages {
		body := c.bodies.pack(l, m)
		if len(body) > amqpFrameMax-8 {
			return errors.New("a value does not fit in one frame")
		}
		c.out = appendMethod(c.out, 1, basicPublish, "\x00\x00"+shortString(wideExchange)+shortString(l.subject(m))+"\x00")
		header := binary.BigEndian.AppendUint64([]byte{0, 60, 0, 0}, uint64(len(body)))
		c.out = appendFrame(c.out, amqpHeader, 1, append(header, 0x10, 0, 2)) // which is persistent
		c.out = appendFrame(c.out, amqpBody, 1, body)
	}
	first := c.published + 1
	c.published += uint64(len(messages))
	if err := c.write(c.out); err != nil {
		return err
	}
	return c.awaitConfirms(first, len(messages))
}

func (c *leanAMQPConn) awaitConfirms(first uint64, count int) error {
	confirmed := make([]bool, count)
	for next := 0; next < count; {
		id, fields, err := c.readMethod()
		if err != nil {
			return err
		}
		if id != basicAck {
			return errors.New("a publish was not confirmed")
		}
		place, multiple := int(binary.BigEndian.Uint64(fields)-first), fields[8]&1 != 0
		confirmed[place] = true
		for next < count && (confirmed[next] || (multiple && next < place)) {
			next++
		}
	}
	return nil
}

func (c *leanAMQPConn) Reader(_ context.Context, l Layout, n int) (Reader, error) {
	prefetch := binary.BigEndian.AppendUint16(make([]byte, 4), rabbitPrefetch)
	err := c.converse(
		appendMethod(nil, 1, basicQos, string(prefetch)+"\x00"),
		appendMethod(nil, 1, basicConsume, "\x00\x00"+shortString(l.ReaderName(n))+"\x01c\x00\x00\x00\x00\x00"),
	)
	return func(ctx context.Context, limit int, see func(Received)) (func() error, error) {
		defer context.AfterFunc(ctx, func() { c.socket.Close() })()
		if err := c.socket.SetReadDeadline(time.Now().Add(Patience)); err != nil {
			return nil, err
		}
		var last uint64
		for range limit {
			tag, key, err := c.readDelivery()
			if err != nil {
				return nil, err
			}
			see(l.unpack(key, c.frame))
			last = tag
		}
		ack := appendMethod(nil, 1, basicAck, string(binary.BigEndian.AppendUint64(nil, last))+"\x01")
		return func() error { return c.write(ack) }, nil
	}, err
}

// readDelivery leaves the body in frame.
func (c *leanAMQPConn) readDelivery() (tag uint64, key string, err error) {
	id, fields, err := c.readMethod()
	if err != nil {
		return 0, "", err
	}
	if id != basicDeliver {
		return 0, "", fmt.Errorf("got the method %#x in place of a delivery", id)
	}
	fields = fields[1+fields[0]:] // the consumer's tag
	tag, fields = binary.BigEndian.Uint64(fields), fields[8+1:]
	fields = fields[1+fields[0]:] // the exchange
	key = string(fields[1 : 1+fields[0]])
	if err := c.readFrame(amqpHeader); err != nil {
		return 0, "", err
	}
	return tag, key, c.readFrame(amqpBody)
}

func (c *leanAMQPConn) write(frames []byte) error {
	if err := c.socket.SetDeadline(time.Now().Add(Patience)); err != nil {
		return err
	}
	_, err := c.socket.Write(frames)
	return err
}

func (c *leanAMQPConn) readMethod() (id uint32, fields []byte, err error) {
	if err := c.readFrame(amqpMethod); err != nil {
		return 0, nil, err
	}
	id, fields = binary.BigEndian.Uint32(c.frame), c.frame[4:]
	if id == connectionClose || id == channelClose {
		return 0, nil, fmt.Errorf("the server has closed the channel: %q", fields)
	}
	return id, fields, nil
}

func (c *leanAMQPConn) readFrame(kind byte) error {
	head, err := c.in.Peek(7)
	if err != nil {
		return err
	}
	if head[0] != kind {
		return fmt.Errorf("got a frame of type %d in place of %d", head[0], kind)
	}
	whole, err := c.in.Peek(7 + int(binary.BigEndian.Uint32(head[3:])) + 1)
	if err != nil {
		return err
	}
	c.frame = whole[7 : len(whole)-1]
	_, err = c.in.Discard(len(whole))
	return err
}

func appendFrame(dst []byte, kind byte, channel uint16, payload []byte) []byte {
	dst = binary.BigEndian.AppendUint16(append(dst, kind), channel)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(payload)))
	return append(append(dst, payload...), amqpFrameEnd)
}

func appendMethod(dst []byte, channel uint16, id uint32, fields string) []byte {
	return appendFrame(dst, amqpMethod, channel, append(binary.BigEndian.AppendUint32(make([]byte, 0, 128), id), fields...))
}

func shortString(text string) string { return string([]byte{byte(len(text))}) + text }
