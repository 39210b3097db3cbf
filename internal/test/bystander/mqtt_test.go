package bystander

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/internal/door/mqtt/packet"
)

// window is how many messages the calls have in flight.
const window = 1000

var mqttCalls = []call{
	exchange(packet.TypeConnect, packet.TypeConnack, func(*stage) [][]byte { return [][]byte{mqttConnect("kept", true)} }),
	exchange(packet.TypePublish, packet.TypePuback, func(s *stage) [][]byte { return [][]byte{mqttPublish("fan/x", 1, 1, s.expand("$value"))} }),
	exchange(packet.TypePublish, packet.TypePubrec, forEachID(func(id int) []byte { return mqttPublish(fmt.Sprint("fan/", id), 2, id, "x") })),
	exchange(packet.TypePubrel, packet.TypePubcomp, forEachID(func(id int) []byte { return mqttPacket(packet.TypePubrel, 2, uint16Of(id)) })),
	exchange(packet.TypeSubscribe, packet.TypeSuback, func(s *stage) [][]byte {
		return [][]byte{mqttSubscribe(1, numbered("+/a/+/%d/#", s.limits.Filters)...)}
	}),
	exchange(packet.TypeUnsubscribe, packet.TypeUnsuback, func(s *stage) [][]byte {
		fields := [][]byte{uint16Of(1), {0}}
		for _, filter := range numbered("+/a/+/%d/#", s.limits.Filters) {
			fields = append(fields, mqttText(filter))
		}
		return [][]byte{mqttPacket(packet.TypeUnsubscribe, 2, fields...)}
	}),
	exchange(packet.TypeSubscribe, packet.TypeSuback, func(*stage) [][]byte { return [][]byte{mqttSubscribe(2, "kept/#")} }),
	acknowledge(packet.TypePuback),
	acknowledge(packet.TypePubrec),
	acknowledge(packet.TypePubcomp),
	exchange(packet.TypePingreq, packet.TypePingresp, forEachID(func(int) []byte { return mqttPacket(packet.TypePingreq, 0) })),
	lastPacket(packet.TypeDisconnect),
	lastPacket(packet.TypeAuth),
	// Only a server sends these.
	lastPacket(packet.TypeConnack),
	lastPacket(packet.TypeSuback),
	lastPacket(packet.TypeUnsuback),
	lastPacket(packet.TypePingresp),
}

// exchange sends packets at once, and waits for an answer of that type to each.
func exchange(sent, answer packet.Type, packets func(*stage) [][]byte) call {
	return call{covers: sent.String(), run: func(s *stage) error {
		c, all := s.conn(s.MQTTAddr()), packets(s)
		_, err := c.Write(slices.Concat(all...))
		for left := len(all); left > 0 && err == nil; left-- {
			_, err = c.awaitPacket(answer)
		}
		return err
	}}
}

func forEachID(one func(id int) []byte) func(*stage) [][]byte {
	return func(*stage) (packets [][]byte) {
		for id := range window {
			packets = append(packets, one(id+1))
		}
		return packets
	}
}

// acknowledge has a session of its own take a window of its messages, and answer them up to that type.
func acknowledge(last packet.Type) call {
	return call{covers: last.String(), run: func(s *stage) error {
		c, topic, qos, steps := s.dial(s.MQTTAddr()), "acknowledged/"+last.String(), 2, []packet.Type{packet.TypePubrec, packet.TypePubcomp}
		defer c.Close()
		if last == packet.TypePuback {
			qos, steps = 1, []packet.Type{last}
		}
		publishes := forEachID(func(id int) []byte { return mqttPublish(topic, qos, id, "x") })(s)
		_, err := c.Write(slices.Concat(mqttConnect(topic, true), mqttSubscribe(qos, topic), slices.Concat(publishes...)))
		s.must(err)
		awaited := packet.TypePublish
		for _, step := range steps[:slices.Index(steps, last)+1] {
			var answers []byte
			for range window {
				body, err := c.awaitPacket(awaited)
				if err != nil {
					return err
				}
				if awaited == packet.TypePublish {
					body = body[2+binary.BigEndian.Uint16(body):]
				}
				answers = append(answers, mqttPacket(step, 0, body[:2])...)
			}
			_, err = c.Write(append(answers, mqttPacket(packet.TypePingreq, 0)...))
			s.must(err)
			awaited = packet.TypePubrel
		}
		_, err = c.awaitPacket(packet.TypePingresp)
		return err
	}}
}

// lastPacket sends one that ends the connection, on a session that has subscribed to the retained messages.
func lastPacket(t packet.Type) call {
	return call{covers: t.String(), run: func(s *stage) error {
		c := s.dial(s.MQTTAddr())
		defer c.Close()
		_, err := c.Write(slices.Concat(mqttConnect(t.String(), true), mqttSubscribe(1, "kept/#"), mqttPacket(t, 0)))
		s.must(err)
		_, err = io.Copy(io.Discard, c.in)
		return err
	}}
}

func mqttPackets(*stage) (names []string) {
	for t := packet.TypeConnect; t <= packet.TypeAuth; t++ {
		names = append(names, t.String())
	}
	return names
}

// awaitPacket passes over the packets of other types, and returns what follows the header of the next of that one.
func (c *conn) awaitPacket(wanted packet.Type) ([]byte, error) {
	for {
		first, err := c.in.ReadByte()
		length, lengthErr := binary.ReadUvarint(c.in)
		body := make([]byte, length)
		_, bodyErr := io.ReadFull(c.in, body)
		switch t := packet.Type(first >> 4); {
		case errors.Join(err, lengthErr, bodyErr) != nil:
			return nil, errors.Join(err, lengthErr, bodyErr)
		case t == packet.TypeDisconnect, (t == packet.TypePuback || t == packet.TypePubrec) && length > 2 && body[2] >= 0x80:
			return nil, errors.New(strings.ToValidUTF8(string(body), ""))
		case t == wanted:
			return body, nil
		}
	}
}

// The packets are of version 5.
func mqttPacket(t packet.Type, flags int, fields ...[]byte) []byte {
	body := bytes.Join(fields, nil)
	return append(binary.AppendUvarint([]byte{byte(t)<<4 | byte(flags)}, uint64(len(body))), body...)
}

func mqttConnect(id string, kept bool) []byte {
	const version, sessionExpiry = 5, 0x11
	properties := []byte{0}
	if kept {
		properties = []byte{5, sessionExpiry, 0, 0, 0xFF, 0}
	}
	return mqttPacket(packet.TypeConnect, 0, mqttText("MQTT"), []byte{version, 0}, uint16Of(0), properties, mqttText(id))
}

func mqttPublish(topic string, qos, id int, payload string) []byte {
	return mqttPacket(packet.TypePublish, qos<<1, mqttText(topic), uint16Of(id), []byte{0}, []byte(payload))
}

func mqttSubscribe(qos int, filters ...string) []byte {
	fields := [][]byte{uint16Of(1<<16 - 1), {0}}
	for _, filter := range filters {
		fields = append(fields, mqttText(filter), []byte{byte(qos)})
	}
	return mqttPacket(packet.TypeSubscribe, 2, fields...)
}

func mqttText(text string) []byte { return append(uint16Of(len(text)), text...) }

func uint16Of(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }
