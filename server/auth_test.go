package server

import (
	"bytes"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/client"
)

// outward is a listener on loopback that says it is on another address.
type outward struct{ net.Listener }

func (outward) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 9001} }

func expectError(t *testing.T, got, want error, text string) {
	t.Helper()
	if !errors.Is(got, want) || (got != nil && !strings.Contains(got.Error(), text)) {
		t.Fatalf("got %v, want %v with %q", got, want, text)
	}
}

func TestOnlyLoopbackCountsAsThisMachine(t *testing.T) {
	for _, tc := range []struct{ address, bind, exposed string }{
		{"", "", ""}, {"80", "", ""}, {"localhost:80", "0.0.0.0", ""}, {"[::1]:80", "", ""}, {":80", "127.0.0.2", ""}, {"off", "0.0.0.0", ""},
		{":80", "", ":80"}, {"", "0.0.0.0", "0.0.0.0:8080"}, {"80", "::", "[::]:80"}, {"broker.example.com:80", "", "broker.example.com:80"},
	} {
		config := Config{Memory: true, Bind: tc.bind}
		d := &door{name: "http", address: tc.address, defaultPort: httpPort}
		if err := config.secure([]*door{d}); d.exposed(tc.bind) != tc.exposed || (err != nil) != (tc.exposed != "") {
			t.Errorf("--http %q --bind %q: exposed at %q, %v", tc.address, tc.bind, d.exposed(tc.bind), err)
		}
	}
}

func onlyRESP(config Config, l net.Listener) Config {
	config.HTTP, config.MQTT, config.Kafka, config.RESPListener = Off, Off, Off, l
	return config
}

func TestADoorBeyondLoopbackNeedsUsersOrAuthOff(t *testing.T) {
	ctx, data := t.Context(), filepath.Join(t.TempDir(), "data")
	_, err := Start(ctx, onlyRESP(Config{Data: data}, outward{listen(t)}))
	expectError(t, err, api.ErrInvalid, "fanlog user create admin --role admin")
	if _, err := os.Stat(data); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("the refused start made the data folder: %v", err)
	}
	_, err = Start(ctx, onlyRESP(Config{Memory: true, Auth: AuthRequired}, listen(t)))
	expectError(t, err, api.ErrInvalid, "--auth required needs users")

	var log bytes.Buffer
	open := start(ctx, t, onlyRESP(Config{Data: data, Auth: AuthOff, Logger: slog.New(slog.NewTextHandler(&log, nil))}, outward{listen(t)}))
	open.Close()
	if !strings.Contains(log.String(), "may do anything") {
		t.Errorf("there is no warning in %s", &log)
	}
	_, err = Start(ctx, onlyRESP(Config{Data: data, TLS: TLSOff}, outward{listen(t)}))
	expectError(t, err, api.ErrInvalid, "--resp 192.0.2.1:9001 can be reached from other machines, so it needs users")

	start(ctx, t, onlyRESP(Config{Data: data, Users: []api.UserConfig{{Name: "ana", Role: api.AdminRole}}}, listen(t))).Close()
	l := listen(t)
	s := start(ctx, t, onlyRESP(Config{Data: data, TLS: TLSOff}, outward{l}))
	// Losing its last user must not open it up.
	expectError(t, s.Broker().Accounts().DeleteUser(ctx, "ana"), nil, "")
	_, err = client.Dial(ctx, l.Addr().String())
	expectError(t, err, api.ErrUnauthenticated, "needs a login")
}

func TestEachDoorAloneNeedsUsersBeyondLoopback(t *testing.T) {
	for name, config := range map[string]Config{
		"http": {HTTPListener: outward{listen(t)}}, "resp": {RESPListener: outward{listen(t)}},
		"mqtt": {MQTTListener: outward{listen(t)}}, "kafka": {KafkaListener: outward{listen(t)}},
	} {
		config.Memory, config.HTTP, config.RESP, config.MQTT, config.Kafka = true, Off, Off, Off, Off
		_, err := Start(t.Context(), config)
		expectError(t, err, api.ErrInvalid, "--"+name+" 192.0.2.1:9001 can be reached from other machines")
	}
}

func TestOptionsForTheWholeServerWaitsForNoBody(t *testing.T) {
	s := start(t.Context(), t, Config{Memory: true, HTTP: "0", RESP: Off, MQTT: Off, Kafka: Off, AMQP: Off})
	conn, err := net.Dial("tcp", s.HTTPAddr())
	succeed(t, err)
	defer conn.Close()
	succeed(t, conn.SetDeadline(time.Now().Add(5*time.Second)))
	_, err = conn.Write([]byte("OPTIONS * HTTP/1.1\r\nHost: localhost\r\nContent-Length: 10\r\n\r\n"))
	succeed(t, err)
	_, err = conn.Read(make([]byte, 1))
	succeed(t, err)
}

func loadText(t *testing.T, text string) (Config, error) {
	path := filepath.Join(t.TempDir(), "fanlog.yaml")
	expectError(t, os.WriteFile(path, []byte(text), 0o600), nil, "")
	return LoadConfig(path)
}

func TestTheManualsUsersCanLogIn(t *testing.T) {
	manual, err := os.ReadFile("../docs/security.md")
	expectError(t, err, nil, "")
	file, err := loadText(t, string(regexp.MustCompile("(?s)```yaml(.*?)```").FindSubmatch(manual)[1]))
	expectError(t, err, nil, "")
	ctx, config := t.Context(), Config{Data: t.TempDir(), Roles: file.Roles, Users: file.Users}

	s := start(ctx, t, onlyRESP(config, listen(t)))
	for address, want := range map[string]error{"d1:s3cret@": nil, "": api.ErrForbidden} {
		b, err := client.Dial(ctx, address+s.RESPAddr())
		expectError(t, err, nil, "")
		_, err = b.Publish(ctx, api.Message{Topic: "devices/d1/a"})
		expectError(t, err, want, `role "anonymous"`)
		_, err = b.Publish(ctx, api.Message{Topic: "devices/d2/a"})
		expectError(t, err, api.ErrForbidden, "devices/d2/a")
		b.Close()
	}
}

func TestAMistakenUserIsRefusedWithoutItsPassword(t *testing.T) {
	for entry, want := range map[string]string{
		"{name: a, role: admin, password: x,hunter2}":        "line 2: a user has the keys",
		"{name: a, role: admin, password: !hunter2 }":        "line 2: a user has the keys",
		"{name: a, role: admin, password: *hunter2}":         "put quotes",
		"{name: a, role: admin, password: &hunter2 }":        "line 2: this value is empty",
		"name: a\n    role: admin\n    password: #hunter2":   "line 4: this value is empty",
		"{name: a, role: admin, password_hash: hunter2}":     "line 2: user \"a\": password_hash is neither",
		"{name: a, password: hunter2}":                       "line 2: this user has no role",
		"{name: a, role: admin}\n  - {name: a, role: admin}": "line 3: \"a\" is already declared on line 2",
	} {
		_, err := loadText(t, "users:\n  - "+entry+"\n")
		expectError(t, err, api.ErrInvalid, want)
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error has the password: %v", err)
		}
	}
}
