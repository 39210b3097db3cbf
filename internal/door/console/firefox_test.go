package console_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
)

// firefoxPreferences keep it from calling anywhere but the broker.
const firefoxPreferences = `
user_pref("network.dns.disabled", true);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.update.enabled", false);
user_pref("app.update.disabledForTesting", true);
user_pref("app.normandy.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("datareporting.healthreport.uploadEnabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("toolkit.telemetry.enabled", false);
user_pref("toolkit.telemetry.unified", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
`

// firefox is driven by WebDriver BiDi, which it serves by itself.
type firefox struct {
	t      *testing.T
	socket *websocket.Conn
	tab    string
	calls  int
}

type object = map[string]any

func launchFirefox(t *testing.T) *firefox {
	program, profile := findProgram(t, "firefox-esr"), t.TempDir()
	check(os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600))
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0")
	cmd.Env = append(os.Environ(), "TZ="+zone, "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1")
	log := must(cmd.StderrPipe())
	check(cmd.Start())
	f, ended := &firefox{t: t}, make(chan struct{})
	t.Cleanup(func() {
		if f.socket == nil || f.call("browser.close", object{}, nil) != nil {
			_ = cmd.Process.Kill()
		}
		<-ended // its children hold the log too, and write to the profile until they go
		_ = cmd.Wait()
	})
	address := ""
	for lines := bufio.NewScanner(log); address == "" && lines.Scan(); {
		_, address, _ = strings.Cut(lines.Text(), "WebDriver BiDi listening on ")
	}
	go func() {
		defer close(ended)
		_, _ = io.Copy(io.Discard, log)
	}()
	socket, _, err := websocket.Dial(t.Context(), address+"/session", nil) //nolint:bodyclose // the library closes it
	if err != nil {
		t.Fatal(err)
	}
	f.socket = socket
	socket.SetReadLimit(-1)
	var tab struct{ Context string }
	check(f.call("session.new", object{"capabilities": object{"alwaysMatch": object{"acceptInsecureCerts": true}}}, nil))
	check(f.call("session.subscribe", object{"events": []string{"log.entryAdded"}}, nil))
	check(f.call("browsingContext.create", object{"type": "tab"}, &tab))
	f.tab = tab.Context
	return f
}

// call fails the test for any exception that the page reports meanwhile.
func (f *firefox) call(method string, params object, result any) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	f.calls++
	err := wsjson.Write(ctx, f.socket, object{"id": f.calls, "method": method, "params": params})
	for err == nil {
		var message struct {
			ID             int
			Error, Message string
			Result         json.RawMessage
			Params         struct{ Level, Text string }
		}
		switch err = wsjson.Read(ctx, f.socket, &message); {
		case message.Params.Level == "error":
			f.t.Errorf("the page has logged: %s", message.Params.Text)
		case message.ID != f.calls:
		case message.Error != "":
			return fmt.Errorf("%s: %s: %s", method, message.Error, message.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
	return err
}

func (f *firefox) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(expression string) (string, error) {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.tab}, "awaitPromise": true}, &answer)
	if answer.ExceptionDetails != nil {
		return "", fmt.Errorf("exception: %s", answer.ExceptionDetails.Text)
	}
	return answer.Result.Value, err
}

func (f *firefox) perform(device string, actions ...object) error {
	return f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": device, "id": device, "actions": actions}}}, nil)
}

func (f *firefox) key(key string) error {
	code := map[string]string{"\r": "\ue006", "\t": "\ue004", "\x1b": "\ue00c"}[key]
	return f.perform("key", object{"type": "keyDown", "value": code}, object{"type": "keyUp", "value": code})
}

func (f *firefox) click(x, y float64) error {
	return f.perform("pointer", object{"type": "pointerMove", "x": int(x), "y": int(y)}, object{"type": "pointerDown", "button": 0}, object{"type": "pointerUp", "button": 0})
}
