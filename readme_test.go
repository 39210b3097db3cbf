//go:build unix

package fanlog_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// readmeBlocks returns the README's code in one language.
func readmeBlocks(t *testing.T, language string) (blocks []string) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(readme, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

// The commands run as they are written. Variables move their ports and their folder.
func TestTheReadmeDeliversAMessage(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds the program")
	}
	blocks := readmeBlocks(t, "sh")
	serve := exec.Command("sh", "-ec", blocks[0])
	serve.Env = append(os.Environ(), "FANLOG_DATA="+t.TempDir(), "FANLOG_HTTP=0", "FANLOG_RESP=0", "FANLOG_MQTT=0", "FANLOG_KAFKA=0", "FANLOG_AMQP=0")
	serve.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stderr, err := serve.StderrPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	log := bufio.NewScanner(stderr)
	defer func() {
		// The whole group, to reach the program behind "go run".
		_ = syscall.Kill(-serve.Process.Pid, syscall.SIGTERM)
		for log.Scan() {
			t.Log(log.Text())
		}
		_ = serve.Wait() // the shell's status is that of the signal
	}()

	var address []string
	for ready := regexp.MustCompile(`fanlog is ready.* http=(\S+)`); address == nil; address = ready.FindStringSubmatch(log.Text()) {
		if !log.Scan() {
			t.Fatal("the server has ended")
		}
		t.Log(log.Text())
	}
	use := exec.Command("sh", "-ec", blocks[1])
	use.Env = append(os.Environ(), "FANLOG_SERVER="+address[1])
	if said, err := use.CombinedOutput(); err != nil || !strings.Contains(string(said), `{"id":1}`) {
		t.Errorf("%v:\n%s", err, said)
	}
}

func TestTheReadmesGoCompiles(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	path := filepath.Join(t.TempDir(), "readme.go")
	source := `package readme
		import ("context"; "github.com/fanlog/fanlog")
		func _(ctx context.Context, order []byte, charge func(context.Context, []byte) error) (err error) {
		` + readmeBlocks(t, "go")[0] + "return err }"
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	if said, err := exec.Command("go", "build", path).CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, said)
	}
}
