//go:build unix

package guide

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	_ "github.com/fanlog/fanlog/internal/cli" // so that a change to the program discards a cached result
)

func TestEachPageDoesWhatItSays(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the program")
	}
	clone, err := filepath.Abs("../../..")
	must(t, err)
	bin := t.TempDir()
	_, err = start(t, clone, append(os.Environ(), "GOBIN="+bin), "go install ./cmd/fanlog").wait()
	must(t, err)
	// The system's packages are for the system's Python.
	must(t, os.Symlink("/usr/bin/python3", filepath.Join(bin, "python3")))

	pages, err := filepath.Glob(filepath.Join(clone, "docs/guide/*.md"))
	must(t, err)
	for _, page := range append(pages, filepath.Join(clone, "README.md")) {
		t.Run(strings.TrimPrefix(page, clone+"/"), func(t *testing.T) {
			t.Parallel()
			r := newReader(t, clone, bin)
			for _, b := range blocks(read(t, page)) {
				r.follow(b)
			}
			r.stopBroker()
		})
	}
}

// A reader follows one page.
type reader struct {
	t             *testing.T
	clone, folder string
	env           []string
	broker        *process
	// ports replaces each default port with the running broker's.
	ports *strings.Replacer
}

var defaultPorts = map[string]string{"http": "8080", "resp": "9001", "mqtt": "1883", "kafka": "9092", "amqp": "5672"}

func newReader(t *testing.T, clone, bin string) *reader {
	r := &reader{t: t, clone: clone, folder: t.TempDir(), ports: strings.NewReplacer()}
	r.env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "FANLOG_") })
	r.env = append(r.env, "PATH="+bin+":"+os.Getenv("PATH"), "PYTHONUNBUFFERED=1", "GOWORK="+filepath.Join(r.folder, "go.work"))
	for door := range defaultPorts {
		r.env = append(r.env, "FANLOG_"+strings.ToUpper(door)+"=0")
	}
	// Go programs in the folder import the clone's packages.
	version := regexp.MustCompile(`(?m)^go .*\n`).FindString(read(t, filepath.Join(clone, "go.mod")))
	r.save("go.mod", "module reader\n"+version)
	r.save("go.work", version+"use .\nuse "+strconv.Quote(clone)+"\n")
	return r
}

func (r *reader) follow(b block) {
	if strings.Contains(b.lead, "stop the broker with Ctrl-C") {
		r.stopBroker()
	}
	switch {
	case strings.HasPrefix(b.file, "examples/"):
		r.copyExample(b)
	case b.file != "":
		r.save(b.file, b.code)
	case b.language == "sh":
		for command := range strings.Lines(b.code) {
			r.run(strings.TrimSpace(command))
		}
	case b.language == "console":
		for _, s := range steps(b.code) {
			r.compare(s)
		}
	case b.language == "go":
		r.save("readme/main.go", strings.Replace(read(r.t, "testdata/readme.go.txt"), "STATEMENTS", b.code, 1))
		r.compare(step{command: "cd readme && go run .", output: []string{"charged order 1"}})
	default:
		r.t.Fatalf("nothing would check this block:\n%s", b.code)
	}
}

// run runs a command whose output the page does not show.
func (r *reader) run(command string) {
	switch {
	case strings.HasPrefix(command, "go mod "):
		if !strings.Contains(read(r.t, filepath.Join(r.clone, ".ci/outside")), command) {
			r.t.Fatalf(".ci/outside does not run %q", command)
		}
	case strings.Contains(command, "fanlog serve"):
		r.startBroker(command)
	default:
		_, err := r.start(command).wait()
		must(r.t, err)
	}
}

// compare runs a command, and holds what it prints against the page.
func (r *reader) compare(s step) {
	exports := strings.HasPrefix(s.command, "export ")
	if exports {
		s.command += " && env -0 >exported"
	}
	p := r.start(s.command)
	refused := false
	for _, shown := range s.output {
		if shown == "^C" {
			p.interrupt()
			continue
		}
		if printed, ok := p.next(); !ok || !matches(shown, printed) {
			r.t.Fatalf("it prints %q, and the page shows %q", printed, shown)
		}
		refused = refused || strings.HasPrefix(shown, "fanlog: ")
	}
	rest, err := p.wait()
	if len(rest) > 0 {
		r.t.Fatalf("the page does not show %q", rest)
	}
	// After an interrupt, "go run" fails whatever the program's own status.
	statusHidden := strings.HasPrefix(s.command, "go run ") && slices.Contains(s.output, "^C")
	if !statusHidden && refused != (err != nil) {
		r.t.Fatalf("it ends with %s", p.cmd.ProcessState)
	}
	if exports {
		r.env = strings.FieldsFunc(read(r.t, filepath.Join(r.folder, "exported")), func(c rune) bool { return c == 0 })
	}
}

func (r *reader) start(command string) *process {
	r.need(command)
	command = strings.ReplaceAll(command, "go run ./cmd/fanlog", "fanlog")
	return start(r.t, r.folder, r.env, r.ports.Replace(command))
}

// probes has a command for each outside program, which succeeds if that is installed.
var probes = map[string]string{
	"kcat":          "command -v kcat",
	"mosquitto_sub": "command -v mosquitto_sub",
	"openssl":       "command -v openssl",
	"python3":       "python3 -c 'import pika'",
	"node":          "command -v node && test -d examples/node-worker/node_modules/amqplib",
}

// need skips the rest of the page if a command's program is missing. In CI it fails instead.
func (r *reader) need(command string) {
	for _, word := range strings.Fields(command) {
		probe, ok := probes[word]
		if !ok {
			continue
		}
		cmd := exec.Command("sh", "-c", probe)
		cmd.Dir, cmd.Env = r.clone, r.env
		err := cmd.Run()
		if err != nil && os.Getenv("CI") == "true" {
			r.t.Fatalf("%q: %v", probe, err)
		}
		if err != nil {
			r.t.Skipf("%q fails: .ci/install says what to install", probe)
		}
	}
}

func (r *reader) startBroker(command string) {
	if r.broker != nil {
		r.t.Fatalf("a reader's %q would find its ports taken by the last broker", command)
	}
	r.broker = r.start(command)
	var ready string
	for ok := true; !strings.Contains(ready, "fanlog is ready"); ready, ok = r.broker.next() {
		if !ok {
			r.t.Fatal("the broker has ended")
		}
	}
	var pairs []string
	for _, match := range regexp.MustCompile(`(\w+)=127\.0\.0\.1:(\d+)`).FindAllStringSubmatch(ready, -1) {
		pairs = append(pairs, defaultPorts[match[1]], match[2])
	}
	r.ports = strings.NewReplacer(pairs...)
	r.env = append(r.env, "FANLOG_SERVER="+r.ports.Replace("127.0.0.1:8080"))
}

func (r *reader) stopBroker() {
	if r.broker == nil {
		r.t.Fatal("the page has started no broker")
	}
	r.broker.interrupt()
	_, err := r.broker.wait()
	must(r.t, err)
	r.broker = nil
}

// copyExample checks a quotation, and copies the program that it is from.
func (r *reader) copyExample(b block) {
	if !strings.Contains(read(r.t, filepath.Join(r.clone, b.file)), b.code) {
		r.t.Fatalf("%s does not have the code that the page quotes", b.file)
	}
	example := filepath.Dir(b.file)
	entries, err := os.ReadDir(filepath.Join(r.clone, example))
	must(r.t, err)
	must(r.t, os.MkdirAll(filepath.Join(r.folder, example), 0o700))
	for _, entry := range entries {
		name := filepath.Join(example, entry.Name())
		if entry.Type().IsRegular() {
			r.save(name, r.ports.Replace(read(r.t, filepath.Join(r.clone, name))))
		} else {
			must(r.t, os.Symlink(filepath.Join(r.clone, name), filepath.Join(r.folder, name)))
		}
	}
}

func (r *reader) save(name, text string) {
	path := filepath.Join(r.folder, name)
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(r.t, os.WriteFile(path, []byte(text), 0o600))
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}
