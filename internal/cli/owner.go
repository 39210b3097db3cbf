package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ownerOf names a file alike in every checkout of its repository, as in "acme/shop:deploy/queues.yaml".
// Outside one, the name is its whole path, so that no two teams' files share it.
func ownerOf(ctx context.Context, path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(path, "/dev/") { // a pipe has no place
		return "", err
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	git := func(args ...string) (string, bool) {
		out, err := exec.CommandContext(ctx, "git", append([]string{"-C", filepath.Dir(path)}, args...)...).Output()
		return strings.TrimSpace(string(out)), err == nil
	}
	folder, inRepository := git("rev-parse", "--show-prefix")
	origin, hasOrigin := git("config", "--get", "remote.origin.url")
	if !inRepository || !hasOrigin {
		return path, nil
	}
	return repositoryName(origin) + ":" + folder + filepath.Base(path), nil
}

// repositoryName leaves out the scheme, the login and the host, which differ between checkouts.
func repositoryName(origin string) string {
	if _, rest, isURL := strings.Cut(origin, "://"); isURL {
		_, origin, _ = strings.Cut(rest, "/")
	} else if _, rest, hasHost := strings.Cut(origin, ":"); hasHost {
		origin = rest
	}
	return strings.TrimSuffix(strings.Trim(origin, "/"), ".git")
}

// shortOwner keeps a name within the limit on names.
func shortOwner(name string) string {
	const most, kept = 200, 160
	if len(name) <= most {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%x…%s", sum[:8], strings.ToValidUTF8(name[len(name)-kept:], ""))
}
