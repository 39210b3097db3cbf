package cli

import (
	"context"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fanlog/fanlog/server"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"fanlog": func() { os.Exit(Main(context.Background(), os.Args[1:])) }})
}

// TestScripts gives each script in testdata a server of its own.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata", Setup: startServer, RequireUniqueNames: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"await": await, "capture": capture, "stop-server": stopServer, "start-nodes": startNodes, "stop-node": stopNode,
			"publish-before": publishBefore, "miss-nodes": missNodes,
		},
	})
}

type serverKey struct{}

func startServer(env *testscript.Env) error {
	s, err := server.Start(context.Background(), server.Config{Memory: true, HTTP: "0", RESP: "0", MQTT: server.Off, Kafka: server.Off})
	if err != nil {
		return err
	}
	env.Defer(func() { s.Close() })
	env.Values[serverKey{}], env.Values[nodesKey{}] = s, nodes{}
	env.Setenv("FANLOG_SERVER", s.HTTPAddr())
	env.Setenv("RESP_ADDRESS", s.RESPAddr())
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	return nil
}

func stopServer(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Value(serverKey{}).(*server.Server).Close())
}

// await is "await PATTERN COMMAND...", which runs a command until its stdout matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("no match for %#q came", args[0])
}

// capture is "capture VARIABLE PATTERN", which keeps the pattern's group in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %#q in stdout", args[1])
	}
	ts.Setenv(args[0], match[1])
}
