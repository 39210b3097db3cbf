package server

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	paho5 "github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/fanlog/fanlog/api"
)

func startMQTT(t *testing.T) *Server {
	return start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: "0", MQTT: "0", Kafka: Off, AMQP: Off})
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, token paho3.Token) {
	t.Helper()
	if !token.WaitTimeout(20 * time.Second) {
		t.Fatal("the client got no answer")
	}
	succeed(t, token.Error())
}

func expectArrivals(t *testing.T, arrivals <-chan string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		select {
		case got := <-arrivals:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(20 * time.Second):
			t.Fatalf("%q never came", want)
		}
	}
}

func connectPaho3(t *testing.T, options *paho3.ClientOptions) (paho3.Client, <-chan string) {
	arrivals := make(chan string, 100)
	c := paho3.NewClient(options.SetProtocolVersion(4).SetAutoReconnect(false).SetDefaultPublishHandler(func(_ paho3.Client, m paho3.Message) {
		arrivals <- fmt.Sprintf("%s %s %d %v", m.Topic(), m.Payload(), m.Qos(), m.Retained())
	}))
	await(t, c.Connect())
	t.Cleanup(func() { c.Disconnect(1000) })
	return c, arrivals
}

func TestPahoOfVersion3OverEachTransport(t *testing.T) {
	authority := issue(t, "authority", nil)
	config := tlsConfig(t, authority)
	config.MQTT = "0"
	plain, secure := startMQTT(t), start(t.Context(), t, config)
	for i, url := range []string{
		"tcp://" + plain.MQTTAddr(), "ws://" + plain.HTTPAddr() + "/mqtt", "ssl://" + secure.MQTTAddr(), "wss://" + secure.HTTPAddr() + "/mqtt",
	} {
		for qos := range byte(3) {
			name := fmt.Sprintf("t%d-%d", i, qos)
			t.Run(fmt.Sprint(url[:3], qos), func(t *testing.T) {
				options := func() *paho3.ClientOptions {
					return paho3.NewClientOptions().AddBroker(url).SetTLSConfig(trusting(authority, issue(t, "ana", authority)))
				}
				sender, _ := connectPaho3(t, options())
				await(t, sender.Publish(name, 2, true, "kept"))
				device, arrivals := connectPaho3(t, options().SetClientID(name).SetCleanSession(false))
				await(t, device.Subscribe(name, qos, nil))
				large := strings.Repeat("x", 100_000)
				await(t, sender.Publish(name, qos, false, large))
				expectArrivals(t, arrivals, fmt.Sprint(name, " kept ", qos, true), fmt.Sprint(name, " ", large, " ", qos, false))
			})
		}
	}
}

func connectPaho5(t *testing.T, s *Server, id string, expiry uint32) (*paho5.Client, <-chan string) {
	socket, err := net.Dial("tcp", s.MQTTAddr())
	succeed(t, err)
	arrivals := make(chan string, 100)
	c := paho5.NewClient(paho5.ClientConfig{Conn: socket, OnPublishReceived: []func(paho5.PublishReceived) (bool, error){
		func(r paho5.PublishReceived) (bool, error) {
			arrivals <- fmt.Sprintf("%s %s %d %v", r.Packet.Topic, r.Packet.Payload, r.Packet.QoS, r.Packet.Properties.User)
			return true, nil
		},
	}})
	_, err = c.Connect(t.Context(), &paho5.Connect{ClientID: id, Properties: &paho5.ConnectProperties{SessionExpiryInterval: &expiry}})
	succeed(t, err)
	t.Cleanup(func() { _ = c.Disconnect(&paho5.Disconnect{}) })
	return c, arrivals
}

func subscribePaho5(t *testing.T, c *paho5.Client, filter string, qos byte) {
	_, err := c.Subscribe(t.Context(), &paho5.Subscribe{Subscriptions: []paho5.SubscribeOptions{{Topic: filter, QoS: qos}}})
	succeed(t, err)
}

func publishPaho5(t *testing.T, c *paho5.Client, topic, payload string, qos byte) {
	properties := &paho5.PublishProperties{User: paho5.UserProperties{{Key: "k", Value: "v"}}}
	_, err := c.Publish(t.Context(), &paho5.Publish{Topic: topic, Payload: []byte(payload), QoS: qos, Properties: properties})
	succeed(t, err)
}

func TestPahoOfVersion5MissesNothingWhileOffline(t *testing.T) {
	s := startMQTT(t)
	sender, _ := connectPaho5(t, s, "", 0)
	for qos := range byte(3) {
		name := fmt.Sprint("t", qos)
		device, _ := connectPaho5(t, s, name, 60)
		subscribePaho5(t, device, name, qos)
		succeed(t, device.Disconnect(&paho5.Disconnect{}))
		// Until the broker knows, it would send QoS 0 into the closed socket.
		eventually(t, "the device is offline", func() bool {
			open, err := s.Broker().Accounts().Connections(t.Context(), api.Page{})
			return err == nil && len(open) == 1+int(qos) // the sender, and the devices before
		})
		var wants []string
		for i := range 20 {
			publishPaho5(t, sender, name, fmt.Sprint(i), qos)
			wants = append(wants, fmt.Sprint(name, " ", i, qos, " [{k v}]"))
		}
		_, arrivals := connectPaho5(t, s, name, 60)
		expectArrivals(t, arrivals, wants...)
	}
}

func TestMosquittoClients(t *testing.T) {
	findProgram(t, "mosquitto_sub")
	host, port, _ := net.SplitHostPort(startMQTT(t).MQTTAddr())
	for _, version := range []string{"mqttv31", "mqttv311", "mqttv5"} {
		for _, qos := range []string{"0", "1", "2"} {
			name := version + "-" + qos
			run := func(program string, arguments ...string) string {
				out, err := exec.CommandContext(t.Context(), program, append(arguments, "-h", host, "-p", port, "-V", version, "-q", qos, "-t", name)...).CombinedOutput()
				if err != nil {
					t.Fatalf("%s, %s: %v: %s", program, name, err, out)
				}
				return string(out)
			}
			run("mosquitto_sub", "-c", "-i", name, "-E")
			run("mosquitto_pub", "-m", "hello", "-r")
			if got := run("mosquitto_sub", "-c", "-i", name, "-C", "1", "-W", "20", "-F", "%p %q %r"); got != "hello "+qos+" 0\n" {
				t.Errorf("%s: the session got %q", name, got)
			}
			if got := run("mosquitto_sub", "-C", "1", "-W", "20", "-F", "%p %q %r"); got != "hello "+qos+" 1\n" {
				t.Errorf("%s: a newcomer got %q", name, got)
			}
		}
	}
}

func TestMessagesCrossBetweenMQTTAndTheOtherDoors(t *testing.T) {
	s := startMQTT(t)
	post := func(path, body string, answer any) {
		response, err := http.Post("http://"+s.HTTPAddr()+path, "", strings.NewReader(body))
		succeed(t, err)
		defer response.Body.Close()
		succeed(t, json.NewDecoder(response.Body).Decode(answer))
	}
	_, err := s.Broker().CreateQueue(t.Context(), "q", api.QueueConfig{Filters: []string{"up"}})
	succeed(t, err)
	redis := dial(t, s.RESPAddr())
	redis.exchange("SUBSCRIBE up\n", ":1")
	device, arrivals := connectPaho5(t, s, "d", 0)
	publishPaho5(t, device, "up", "from a device", 1)
	redis.exchange("", "from a device")
	var pulled struct {
		Messages []struct {
			Value, From string
			Headers     map[string]string
		}
	}
	post("/queues/q/pull", "{}", &pulled)
	if fmt.Sprint(pulled.Messages) != "[{from a device d map[k:v]}]" {
		t.Errorf("HTTP pulled %+v", pulled)
	}

	var result struct{ Stored bool }
	post("/publish/down?retain=true&header=a:b", "from HTTP", &result)
	if !result.Stored {
		t.Error("a retained message does not count as stored")
	}
	subscribePaho5(t, device, "down", 1)
	dial(t, s.RESPAddr()).exchange("PUBLISH down redis\n", ":1")
	expectArrivals(t, arrivals, "down from HTTP 1 [{a b}]", "down redis 1 []")
}

func TestWebSocketsAreForAllowedPagesAndBinaryFrames(t *testing.T) {
	s := start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: Off, MQTT: "0", Kafka: Off, AMQP: Off, CORSOrigins: []string{"https://app.example"}})
	open := func(origin string) (*websocket.Conn, error) {
		options := &websocket.DialOptions{Subprotocols: []string{"mqtt"}, HTTPHeader: http.Header{"Origin": {origin}}}
		c, _, err := websocket.Dial(t.Context(), "ws://"+s.HTTPAddr()+"/mqtt", options) //nolint:bodyclose // the library has
		return c, err
	}
	if _, err := open("https://other.example"); err == nil || !strings.Contains(err.Error(), "403") {
		t.Errorf("a foreign page got %v", err)
	}
	const connect = "\x10\x0e\x00\x04MQTT\x05\x02\x00\x00\x00\x00\x01d"
	var readers []*bufio.Reader
	for _, origin := range []string{"https://app.example", "http://" + s.HTTPAddr()} {
		c, err := open(origin)
		succeed(t, err)
		defer func() { _ = c.CloseNow() }()
		for _, piece := range []string{connect[:5], connect[5:]} {
			succeed(t, c.Write(t.Context(), websocket.MessageBinary, []byte(piece)))
		}
		if _, got, err := c.Read(t.Context()); err != nil || got[0] != 0x20 || c.Subprotocol() != "mqtt" {
			t.Fatalf("%s got %q, %v", origin, got, err)
		}
		readers = append(readers, bufio.NewReader(websocket.NetConn(context.Background(), c, websocket.MessageBinary)))
		if len(readers) == 2 {
			succeed(t, c.Write(t.Context(), websocket.MessageText, []byte("\xc0\x00")))
		}
	}
	if got, _ := readers[0].ReadString(0x8E); len(got) != 3 || got[0] != 0xE0 {
		t.Errorf("the connection that was taken over got %q", got)
	}
	if got, err := readers[1].ReadByte(); websocket.CloseStatus(err) != websocket.StatusUnsupportedData {
		t.Errorf("a text frame was answered with %#x, %v", got, err)
	}
}

func TestTheFileBoundsSessions(t *testing.T) {
	config, err := load(t, "{memory: true, http: off, resp: off, kafka: off, mqtt: 0, mqtt_max_keep_alive: 1m,\n"+
		" defaults: {session: {expiry: 1h, max_messages: 7, overflow: reject}}}")
	succeed(t, err)
	s := start(t.Context(), t, config)
	socket, err := net.Dial("tcp", s.MQTTAddr())
	succeed(t, err)
	c := paho5.NewClient(paho5.ClientConfig{Conn: socket})
	ack, err := c.Connect(t.Context(), &paho5.Connect{ClientID: "d", Properties: &paho5.ConnectProperties{SessionExpiryInterval: new(uint32(7200))}})
	succeed(t, err)
	defer func() { succeed(t, c.Disconnect(&paho5.Disconnect{})) }()
	if p := ack.Properties; *p.SessionExpiryInterval != 3600 || *p.ServerKeepAlive != 60 {
		t.Errorf("the client was told %v", p)
	}
	queues, err := s.Broker().Queues(t.Context(), api.Page{})
	succeed(t, err)
	if queues[0].Name != "mqtt:d" || queues[0].Config.MaxMessages != 7 || queues[0].Config.Overflow != api.OverflowReject {
		t.Errorf("the queues are %+v", queues)
	}

	config.SessionDefaults.Overflow = "drop"
	if _, err := Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), "the session defaults: overflow") {
		t.Errorf("an unknown policy gave %v", err)
	}
}
