package clustertest

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// firstRelease is the commit that was released with format 1.
const firstRelease = "58d705f"

var releasedProgram = flag.String("release", "", "a program built from the first release, to save building it")

func TestUpgradeFromTheFirstRelease(t *testing.T) {
	if testing.Short() || pauseSignal == nil {
		t.Skip("it builds another program, and sends it signals")
	}
	old := *releasedProgram
	if old == "" {
		old = buildRelease(t)
	}
	t.Run("a cluster under load loses nothing", func(t *testing.T) { upgradeCluster(t, old) })
	t.Run("a folder keeps all after a stop", func(t *testing.T) { upgradeFolder(t, old, (*node).terminate) })
	t.Run("a folder keeps all after a kill", func(t *testing.T) { upgradeFolder(t, old, (*node).kill) })
}

func buildRelease(t *testing.T) (program string) {
	archive, err := exec.Command("git", "-C", "../../..", "archive", "--format=zip", firstRelease).Output()
	if err != nil {
		giveUp := t.Skipf
		if os.Getenv("CI") == "true" {
			giveUp = t.Fatalf
		}
		giveUp("this needs git, and a clone whose history has commit %s: %v", firstRelease, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	must(t, err)
	source, program := t.TempDir(), filepath.Join(t.TempDir(), "fanlog")
	must(t, os.CopyFS(source, files))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./cmd/fanlog")
	build.Dir = source
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building %s: %v\n%s", firstRelease, err, output)
	}
	return program
}

// configure gives the nodes the old program, a YAML file that has the admin, and all doors.
func (c *cluster) configure(program, yaml string) {
	file := filepath.Join(c.t.TempDir(), "fanlog.yaml")
	must(c.t, os.WriteFile(file, []byte(yaml), 0o600))
	for _, n := range c.nodes() {
		n.program, n.flags = program, []string{"--config", file, "--mqtt", "0", "--kafka", "0"}
	}
	c.login = loginOf("root")
	c.admin = c.connect(0)
}

// loginOf has the password that users are given at first.
func loginOf(user string) login { return login{user, user + "-secret"} }

func (n *node) checkFormat(want int) error {
	text, err := os.ReadFile(filepath.Join(n.data, "FORMAT"))
	if string(text) != fmt.Sprintf("fanlog data format %d\n", want) {
		return fmt.Errorf("the FORMAT of %v reads %q, and not %d: %w", n, text, want, err)
	}
	return nil
}

// expectRefusal starts a node that must exit by itself, and say why.
func (n *node) expectRefusal(peers, reason string) {
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	output, err := n.command(ctx, peers).CombinedOutput()
	if err == nil || ctx.Err() != nil || !strings.Contains(string(output), reason) {
		n.t.Errorf("%v should have exited with %q, and has ended with %v:\n%s", n, reason, err, output)
	}
}

// expectFolderRefused starts the old program on a folder of the new format.
func (n *node) expectFolderRefused(peers string) {
	before := n.files()
	n.expectRefusal(peers, "holds format 2, but this fanlog reads only up to 1")
	if changes := differences(before, n.files()); changes != "" {
		n.t.Errorf("the folder that was refused has changed:\n%s", changes)
	}
}

// files sums up each file of the node's folder.
func (n *node) files() listing {
	found, folder := listing{}, os.DirFS(n.data)
	must(n.t, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(folder, name)
		found[name] = fmt.Sprintf("%x", sha256.Sum256(content))
		return err
	}))
	return found
}
