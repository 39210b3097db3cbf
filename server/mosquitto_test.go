package server

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/coder/websocket"
	paho3 "github.com/eclipse/paho.mqtt.golang"

	"github.com/fanlog/fanlog/api"
)

// findProgram returns the path of one of Mosquitto's programs.
func findProgram(t *testing.T, name string) string {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skip("install mosquitto and mosquitto-clients")
	return ""
}

func TestMosquittoGetsPastWhatMQTTCannotCarry(t *testing.T) {
	program, s := findProgram(t, "mosquitto_sub"), startMQTT(t)
	host, port, _ := net.SplitHostPort(s.MQTTAddr())
	receive := func(arguments ...string) string {
		out, err := exec.CommandContext(t.Context(), program, append(arguments, "-h", host, "-p", port, "-V", "mqttv5", "-q", "1", "-W", "30", "-F", "%t %P")...).CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v: %s", arguments, err, out)
		}
		return string(out)
	}
	kept := [][]string{{"-c", "-i", "session", "-t", "t/#"}, {"-c", "-i", "member", "-t", "$share/g/t/#"}}
	for _, client := range kept {
		receive(append(client, "-E")...)
	}
	eventually(t, "both are offline", func() bool {
		open, err := s.Broker().Accounts().Connections(t.Context(), api.Page{})
		return err == nil && len(open) == 0
	})
	var messages []api.Message
	headers := api.Headers{{Key: "binary", Value: "\xff"}, {Key: "k", Value: "v"}}
	for _, text := range []string{"a\tb", "a\r\nb", "\x7f", "\u0085", "\ufdd0", "\uffff"} {
		messages = append(messages, api.Message{Topic: "t/a" + text, Value: []byte("x"), Retain: true})
		headers = append(headers, api.Header{Key: "value", Value: text}, api.Header{Key: text, Value: "name"})
	}
	_, err := s.Broker().PublishBatch(t.Context(), append(messages, api.Message{Topic: "t/z", Value: []byte("x"), Retain: true, Headers: headers}))
	succeed(t, err)
	for _, client := range append(kept, []string{"-t", "t/#"}, []string{"-c", "-i", "new", "-t", "t/#"}) {
		if got := receive(append(client, "-C", "1")...); got != "t/z k:v\n" {
			t.Errorf("%q got %q", client, got)
		}
	}
}

// startBridge starts a Mosquitto that bridges "t/#" both ways, and returns its address.
func startBridge(t *testing.T, version, to string) string {
	program, spare := findProgram(t, "mosquitto"), listen(t)
	address := spare.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	file := filepath.Join(t.TempDir(), "mosquitto.conf")
	succeed(t, os.WriteFile(file, fmt.Appendf(nil, "listener %s 127.0.0.1\nallow_anonymous true\n"+
		"connection fanlog\naddress %s\nremote_clientid bridge\nbridge_protocol_version %s\ntopic t/# both 1\ntopic ready in 1\n", port, to, version), 0o600))
	succeed(t, spare.Close())
	bridge := exec.CommandContext(t.Context(), program, "-c", file)
	succeed(t, bridge.Start())
	t.Cleanup(func() { _ = bridge.Wait() }) // it has been killed
	return address
}

func TestAMosquittoBridgeHasNoEcho(t *testing.T) {
	for _, version := range []string{"mqttv31", "mqttv311", "mqttv50"} {
		t.Run(version, func(t *testing.T) {
			s := startMQTT(t)
			far := startBridge(t, version, s.MQTTAddr())
			eventually(t, "the bridge has connected", func() bool {
				open, err := s.Broker().Accounts().Connections(t.Context(), api.Page{})
				return err == nil && len(open) == 1
			})
			join := func(address, filter string) (paho3.Client, <-chan string) {
				c, arrivals := connectPaho3(t, paho3.NewClientOptions().AddBroker("tcp://"+address))
				await(t, c.Subscribe(filter, 1, nil))
				return c, arrivals
			}
			_, err := s.Broker().Publish(t.Context(), api.Message{Topic: "ready", Value: []byte("x"), Retain: true})
			succeed(t, err)
			_, ready := join(far, "ready") // which the bridge subscribes to last
			eventually(t, "the bridge has subscribed", func() bool { return len(ready) > 0 })
			here, arrivedHere := join(s.MQTTAddr(), "t/#")
			there, arrivedThere := join(far, "t/#")
			await(t, there.Publish("t/up", 1, false, "1"))
			expectArrivals(t, arrivedHere, "t/up 1 1 false")
			await(t, here.Publish("t/down", 1, true, "2"))
			expectArrivals(t, arrivedThere, "t/up 1 1 false", "t/down 2 1 false")
			_, retainedThere := join(far, "t/down")
			expectArrivals(t, retainedThere, "t/down 2 1 true")
		})
	}
}

func TestMQTT31ComesByItsOwnSubprotocol(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, _, err := websocket.Dial(ctx, "ws://"+startMQTT(t).HTTPAddr()+"/mqtt", &websocket.DialOptions{Subprotocols: []string{"mqttv3.1"}}) //nolint:bodyclose // the library has
	succeed(t, err)
	defer func() { _ = c.CloseNow() }()
	succeed(t, c.Write(ctx, websocket.MessageBinary, []byte("\x10\x0f\x00\x06MQIsdp\x03\x02\x00\x00\x00\x01d")))
	if got, err := bufio.NewReader(websocket.NetConn(ctx, c, websocket.MessageBinary)).Peek(4); string(got) != "\x20\x02\x00\x00" || c.Subprotocol() != "mqttv3.1" {
		t.Errorf("got %q by %q: %v", got, c.Subprotocol(), err)
	}
}
