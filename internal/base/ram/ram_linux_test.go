package ram

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// rootVariable has the test's program print what is available when that folder is its root, and run no tests.
const rootVariable = "FANLOG_TEST_ROOT"

func TestMain(m *testing.M) {
	root := os.Getenv(rootVariable)
	if root == "" {
		os.Exit(m.Run())
	}
	if err := syscall.Chroot(root); err != nil {
		fmt.Print(err)
		os.Exit(1)
	}
	fmt.Print(Available())
}

// files are the contents of a root folder, by path.
type files map[string]string

// v2 returns those of a process in a group of the unified hierarchy.
func v2(group string, limits files) files {
	limits["proc/self/cgroup"] = "0::" + group
	limits["proc/self/mountinfo"] = "30 24 0:26 / /sys/fs/cgroup rw,nosuid - cgroup2 cgroup2 rw"
	return limits
}

// v1 returns those of a process in a group of the memory controller, which is mounted from the group mounted down.
// The unified hierarchy is there too, without that controller, as under systemd.
func v1(group, mounted string, limits files) files {
	limits["proc/self/cgroup"] = "5:cpu,cpuacct:/other\n4:memory:" + group + "\n0::/"
	limits["proc/self/mountinfo"] = "30 24 0:26 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
		"31 24 0:27 " + mounted + " /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"
	return limits
}

func TestAvailableIsTheLeastOfTheLimits(t *testing.T) {
	const (
		small, large = "134217728", "268435456"
		noLimitInV1  = "9223372036854771712"
	)
	bytes, err := memlimit.FromSystem()
	if err != nil {
		t.Fatal(err)
	}
	machine := fmt.Sprint(bytes)
	for _, c := range []struct {
		name       string
		root       files
		goMemLimit string
		want       string
	}{
		{"no cgroups", files{}, "", machine},
		{"v2, in a container", v2("/", files{"sys/fs/cgroup/memory.max": large}), "", large},
		{"v2, max", v2("/", files{"sys/fs/cgroup/memory.max": "max"}), "", machine},
		{"v2, more than the machine has", v2("/", files{"sys/fs/cgroup/memory.max": machine + "0"}), "", machine},
		{"v2, not a number", v2("/", files{"sys/fs/cgroup/memory.max": "much"}), "", machine},
		{"v2, only the parent has a limit", v2("/pod/app", files{
			"sys/fs/cgroup/pod/memory.max": large, "sys/fs/cgroup/pod/app/memory.max": "max",
		}), "", large},
		{"v2, the parent has less", v2("/pod/app", files{
			"sys/fs/cgroup/pod/memory.max": small, "sys/fs/cgroup/pod/app/memory.max": large,
		}), "", small},
		{"v2, the parent has more", v2("/pod/app", files{
			"sys/fs/cgroup/pod/memory.max": large, "sys/fs/cgroup/pod/app/memory.max": small,
		}), "", small},
		{"v2, only a sibling has a limit", v2("/pod/app", files{
			"sys/fs/cgroup/pod/other/memory.max": small, "sys/fs/cgroup/pod/app/memory.max": "max",
		}), "", machine},
		{"v1, in a container", v1("/docker/app", "/docker/app", files{"sys/fs/cgroup/memory/memory.limit_in_bytes": large}), "", large},
		{"v1, no limit", v1("/", "/", files{"sys/fs/cgroup/memory/memory.limit_in_bytes": noLimitInV1}), "", machine},
		{"v1, only the parent has a limit", v1("/pod/app", "/", files{
			"sys/fs/cgroup/memory/pod/app/memory.limit_in_bytes": noLimitInV1,
			"sys/fs/cgroup/memory/pod/app/memory.stat":           "cache 0\nhierarchical_memory_limit " + small,
		}), "", small},
		{"GOMEMLIMIT alone", files{}, "128MiB", small},
		{"GOMEMLIMIT is less", v2("/", files{"sys/fs/cgroup/memory.max": large}), "128MiB", small},
		{"GOMEMLIMIT is more", v2("/", files{"sys/fs/cgroup/memory.max": large}), "1GiB", large},
		{"GOMEMLIMIT is off", v2("/", files{"sys/fs/cgroup/memory.max": large}), "off", large},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := availableUnder(t, c.root, c.goMemLimit); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// availableUnder asks a process that sees only those files. A user namespace lets it change its root without privileges.
func availableUnder(t *testing.T, contents files, goMemLimit string) string {
	root := t.TempDir()
	for name, text := range contents {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), rootVariable+"="+root, "GOMEMLIMIT="+goMemLimit)
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}
	out, err := child.Output()
	if err != nil && (child.Process == nil || string(out) == syscall.EPERM.Error()) {
		t.Skipf("this system does not let a process have a root of its own: %v %s", err, out)
	} else if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}
