package server

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/fanlog/fanlog/api"
)

const sampleFile = `# café
data: /var/lib/fanlog
sync: 1s
min_free: 0
bind: 0.0.0.0
http: 8081
resp: off
cors_origins: https://app.example
dedup_window: 1d
limits: {value_bytes: 1MiB, partitions: 64}

defaults:
  topic: {partitions: 3, retention: {hours: 168, bytes: 10737418240}}
  queue: {lease: 30s, grace: 0, max_attempts: 5}
topics:
  - users
  - {name: orders, partitions: 6, retention: 2d, compression: lz4}
  - {name: orders, namespace: eu, retention_hours: 0, config: {compression: zstd}}
queues:
  - &billing {name: billing, filters: ["orders/*/created"], match_headers: {v: 2}}
  - <<: *billing
    name: 007
`

var sampleConfig = Config{
	fromFile: true,
	Data:     "/var/lib/fanlog", Sync: time.Second, MinFree: api.None, Bind: "0.0.0.0", HTTP: "8081", RESP: Off,
	CORSOrigins: []string{"https://app.example"}, DedupWindow: 24 * time.Hour,
	Limits:        api.Limits{ValueBytes: 1 << 20, Partitions: 64},
	TopicDefaults: api.TopicConfig{Partitions: 3, Retention: 168 * time.Hour, RetentionBytes: 10 << 30},
	QueueDefaults: api.QueueConfig{Lease: 30 * time.Second, Grace: api.None, MaxAttempts: 5},
	Topics: []Topic{
		{Name: "users"},
		{Name: "orders", Config: api.TopicConfig{Partitions: 6, Retention: 48 * time.Hour, Compression: api.CompressionLZ4}},
		{Name: "orders", Namespace: "eu", Config: api.TopicConfig{Retention: api.None, Compression: api.CompressionZstd}},
	},
	Queues: []Queue{
		{Name: "billing", Config: api.QueueConfig{Filters: []string{"orders/*/created"}, MatchHeaders: api.HeaderMatch{"v": {"2"}}}},
		{Name: "007", Config: api.QueueConfig{Filters: []string{"orders/*/created"}, MatchHeaders: api.HeaderMatch{"v": {"2"}}}},
	},
}

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "fanlog.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadConfig(path)
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFileReadsAlikeHoweverItIsSaved(t *testing.T) {
	crlf := strings.ReplaceAll(sampleFile, "\n", "\r\n")
	for name, text := range map[string]string{
		"clean":           sampleFile,
		"BOM":             "\ufeff" + sampleFile,
		"CRLF":            crlf,
		"CR":              strings.ReplaceAll(sampleFile, "\n", "\r"),
		"UTF-16LE":        inUTF16(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":        inUTF16(binary.BigEndian, "\ufeff"+sampleFile),
		"blank lines":     "\n\n" + strings.ReplaceAll(sampleFile, "\n", " \n\t\n"),
		"no last newline": strings.TrimSpace(sampleFile),
		"document marks":  "---\n" + sampleFile + "---\n",
	} {
		got, err := load(t, text)
		for i := range got.Topics {
			got.Topics[i].line = 0
		}
		for i := range got.Queues {
			got.Queues[i].line = 0
		}
		if err != nil || !reflect.DeepEqual(got, sampleConfig) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestEmptyFileMeansTheDefaults(t *testing.T) {
	for _, text := range []string{"", "\ufeff", "\r\n", "# nothing\n", "---\n", "{}", "topics:\nqueues: []\ndefaults:\nsync: always\n"} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, Config{fromFile: true, emptyFile: !strings.ContainsAny(text, "{:")}) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestFaultsInTheFileNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"memory: true\nqeues: []":                    `line 2: unknown key "qeues": did you mean "queues"?`,
		"queues:\n- name: q\n  max-attempts: 1":      `line 3: unknown key "max-attempts": did you mean "max_attempts"?`,
		"defaults:\n  topic: {retention: {days: 1}}": `line 2: unknown key "days": use one of hours, bytes`,
		"defaults:\n\tqueue: {}":                     "line 2: this line is indented with a tab",
		"defaults:\n  queue: {lease: 30}":            `line 2: "30" is not a duration`,
		"defaults:\n  queue: {lease: 0s}":            "line 2: lease cannot be 0",
		"data: d\nhttp:\u00a0a\nresp: b":             "line 2: this line has a no-break space",
		"h\x00t\x00t\x00p\x00:\x00":                  "line 1: this is not UTF-8",
		"```yaml\nhttp: a\n```":                      "line 1: this line is a Markdown fence",
		"queues:\n- name: q\n  filters: [“a/b”]":     "line 3: this value has curly quotes",
		"Queues: []":                        `line 1: unknown key "Queues": did you mean "queues"?`,
		"sync: never":                       `line 1: "never" does not say when to sync`,
		"memory: maybe":                     `line 1: expected true or false, not "maybe"`,
		"http: [a, b]":                      "line 1: expected one value",
		"http:8080":                         `line 1: expected keys with values, each written "key: value"`,
		"http: a\nhttp: b":                  `line 2: "http" is already set on line 1`,
		"http: a\n---\nresp: b":             "line 3: a second document",
		"http: a\n# caf\xe9\ndata: caf\xe9": "this is not UTF-8",
		"topics: {orders: {partitions: 1}}": "line 1: expected a list",
		"topics:\n- {partitions: 1}":        "line 2: this entry has no name",
		"topics:\n- a\n- {name: a, namespace: default}":                   `line 3: "a" is already declared on line 2`,
		"queues:\n- name: q\n  filters:\n  - !a/secret":                   "line 4: YAML reads !a/secret as a tag",
		"queues:\n- name: q\n  filters:\n  - #":                           "line 4: this item is empty",
		"queues:\n- name: q\n  filters:\n  - >":                           "line 4: this item is empty",
		"queues:\n- name: q\n  filters: [*/created]":                      "put quotes around",
		"queues:\n- &q {name: q, <<: *q}":                                 `line 2: "<<" needs the keys of another entry`,
		"defaults:\n  topic: {retention_hours: 1, retention: {hours: 2}}": "line 2: both retention_hours and retention.hours",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), "fanlog.yaml: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestWhatTheBrokerRefusesOfTheFileNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"queues:\n- a\n\n- name: b\n  order: KEY": `line 4 of the configuration, queue "b": order cannot be "KEY": use one of none, key`,
		"topics:\n- my orders":                    `line 2 of the configuration, topic "my orders": `,
	} {
		config, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		if err := check(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheManualsFileLoads(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	example := regexp.MustCompile("(?s)```yaml(.*?)```").FindSubmatch(manual)
	if config, err := load(t, string(example[1])); err != nil || len(config.Queues) == 0 {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestABareTildeIsNoDataFolder(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	var f file
	expectError(t, decodeYAML([]byte("data: ~"), &f), api.ErrInvalid, "write ~/ for the home folder")
	succeed(t, decodeYAML([]byte("data: ~/\ntls_cert: ~"), &f))
	c, err := f.config()
	succeed(t, err)
	if c.Data != home || c.TLSCert != "" {
		t.Errorf("got the folder %q and the certificate %q", c.Data, c.TLSCert)
	}
}
