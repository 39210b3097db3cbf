package cli

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fanlog/fanlog/fanlogtest"
	"github.com/fanlog/fanlog/server"
)

const byteOrderMark = "\ufeff"

// savedAs returns a text in each of the ways that editors save one.
func savedAs(t *testing.T, text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{
		"clean": text, "BOM and CRLF": byteOrderMark + crlf, "CR": strings.ReplaceAll(text, "\n", "\r"), "UTF-16": utf16,
	}
}

func TestFilesGiveTheSameAnswerHoweverTheyAreSaved(t *testing.T) {
	address := fanlogtest.NewServer(t, server.Config{Queues: []server.Queue{{Name: "q"}}}).HTTPAddr()
	run := func(line, stdin string) string {
		cmd := exec.Command("fanlog", append(strings.Fields(line), "--server", address)...)
		cmd.Stdin, cmd.Env = strings.NewReader(stdin), append(cmd.Environ(), "GORACE=atexit_sleep_ms=0")
		said, _ := cmd.CombinedOutput() // a refusal is an answer too
		return string(bytes.TrimSpace(said))
	}
	for _, c := range []struct{ line, text, want string }{
		{"schema register s", "\n{\n\t\"title\": \"café\"\n}\n\n", `registered as version 1 of subject "s"`},
		{"schema register s", "\n\n{\n\t\"title\": \"café\",\n}\n", "line 5, column 1"},
		{"user import", "Name\tRole\tPassword\n\nzoë\tadmin\tp\n\x1b[32mben\tadmin\tp\n", "line 4: the user's name \"\\x1b[32mben\" has a control character"},
		{"pub --queue q --lines", "one\n\n \t\n\ttwö\n", "published 2 messages"},
	} {
		for way, text := range savedAs(t, c.text) {
			if got := run(c.line, text); !strings.Contains(got, c.want) {
				t.Errorf("%s, %s: got %s, want %s", c.line, way, got, c.want)
			}
		}
	}
	if got, want := run("pull q --limit 99 -o raw", "")+"\n", strings.Repeat("one\n\ttwö\n", 4); got != want {
		t.Errorf("the lines have arrived as %q", got)
	}
	if got := run("schema register s", "{\n\"title\": \"caf\xe9\"}"); !strings.Contains(got, "line 2 is not UTF-8") {
		t.Errorf("a schema in Latin-1 gets %s", got)
	}
}
