package disk_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/fanlog/fanlog/internal/storage/disk"
)

func onEveryDisk(t *testing.T, test func(t *testing.T, d disk.Disk)) {
	t.Run("os", func(t *testing.T) { test(t, must(disk.NewOS(t.TempDir()))) })
	t.Run("memory", func(t *testing.T) { test(t, disk.NewMemory()) })
	t.Run("sim", func(t *testing.T) { test(t, disk.NewSim(1)) })
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func wantFile(t *testing.T, d disk.Disk, name, want string) {
	t.Helper()
	if got, err := disk.ReadFile(d, name); err != nil || string(got) != want {
		t.Fatalf("%s holds %.40q (%v), want %.40q", name, got, err, want)
	}
}

func TestFileActsLikeASliceOfBytes(t *testing.T) {
	onEveryDisk(t, func(t *testing.T, d disk.Disk) {
		f := must(d.Create("f"))
		defer f.Close()
		source := rand.NewChaCha8([32]byte{})
		r := rand.New(source)
		var want []byte
		resize := func(n int) { want = append(want, make([]byte, max(0, n-len(want)))...)[:n] }
		for range 300 {
			at, p := r.IntN(1<<r.IntN(19)), make([]byte, 1+r.IntN(1<<r.IntN(18)))
			if r.IntN(4) == 0 {
				check(f.Truncate(int64(at)))
				resize(at)
			} else {
				must(source.Read(p))
				must(f.WriteAt(p, int64(at)))
				f.StartWriteback(int64(at), int64(len(p)))
				resize(max(len(want), at+len(p)))
				copy(want[at:], p)
			}
			wantFile(t, d, "f", string(want))
			at = r.IntN(len(want) + 1)
			n, err := f.ReadAt(p, int64(at))
			if !bytes.Equal(p[:n], want[at:min(len(want), at+len(p))]) || errors.Is(err, io.EOF) != (n < len(p)) {
				t.Fatalf("reading %d bytes at %d of %d gave %d, %v", len(p), at, len(want), n, err)
			}
		}
	})
}

func TestOpenFileOutlivesItsName(t *testing.T) {
	changes := map[string]func(disk.Disk) error{
		"removed":  func(d disk.Disk) error { return d.Remove("f") },
		"renamed":  func(d disk.Disk) error { return d.Rename("f", "g") },
		"replaced": func(d disk.Disk) error { return disk.WriteFile(d, "f", []byte("new")) },
		"created":  func(d disk.Disk) error { return must(d.Create("f")).Close() },
	}
	onEveryDisk(t, func(t *testing.T, d disk.Disk) {
		for name, change := range changes {
			check(disk.WriteFile(d, "f", []byte("old")))
			f, got := must(d.Open("f")), make([]byte, 3)
			check(change(d))
			if _, err := f.ReadAt(got, 0); err != nil || string(got) != "old" {
				t.Errorf("%s: read %q, %v", name, got, err)
			}
			check(f.Close())
		}
	})
}

func TestFolders(t *testing.T) {
	onEveryDisk(t, func(t *testing.T, d disk.Disk) {
		check(d.MkdirAll("a/m"))
		check(d.MkdirAll("a/m"))
		check(disk.WriteFile(d, "a/z", []byte("z")))
		check(disk.WriteFile(d, "b", []byte("b")))
		check(d.Rename("b", "a/b"))
		wantFile(t, d, "a/b", "b")
		if got := append(must(d.List(".")), must(d.List("a"))...); !slices.Equal(got, []string{"a", "b", "m", "z"}) {
			t.Errorf("listed %q", got)
		}
		check(d.Remove("a/m"))
		if free := must(d.Free()); free <= 0 {
			t.Errorf("%d bytes free", free)
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadCallsFail(t *testing.T) {
	onEveryDisk(t, func(t *testing.T, d disk.Disk) {
		check(d.MkdirAll("full/empty"))
		f := must(d.Create("file"))
		check(f.Close())
		for want, errs := range map[error][]error{
			fs.ErrNotExist: {
				errorOf(d.Open("no")), errorOf(d.Create("no/f")), errorOf(d.List("no")),
				d.Remove("no"), d.Rename("no", "f"), d.Rename("file", "no/f"), d.SyncDir("no"),
			},
			fs.ErrClosed: {errorOf(f.WriteAt([]byte{1}, 0)), errorOf(f.ReadAt([]byte{1}, 0)), f.Sync(), f.Close()},
			nil: {
				d.Remove("full"), errorOf(d.Create("full/empty")), errorOf(d.Open("full")), d.MkdirAll("file/x"),
				errorOf(d.Create("../out")), d.MkdirAll("full/../../out"), d.Rename("file", "../out"),
			},
		} {
			for n, err := range errs {
				if err == nil || want != nil && !errors.Is(err, want) {
					t.Errorf("call %d that should fail with %v returned %v", n, want, err)
				}
			}
		}
	})
}

func TestWritersShareAFile(t *testing.T) {
	onEveryDisk(t, func(t *testing.T, d disk.Disk) {
		var writers sync.WaitGroup
		f := must(d.Create("f"))
		defer f.Close()
		for n := range int64(4) {
			writers.Go(func() {
				must(f.WriteAt([]byte{'a' + byte(n)}, n))
				check(f.Sync())
				must(disk.ReadFile(d, "f"))
			})
		}
		writers.Wait()
		wantFile(t, d, "f", "abcd")
	})
}

func TestRealFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	d := must(disk.NewOS(filepath.Join(t.TempDir(), "new", "data")))
	check(d.MkdirAll("a"))
	check(disk.WriteFile(d, "a/f", nil))
	for name, want := range map[string]fs.FileMode{".": 0o700, "a": 0o700, "a/f": 0o600} {
		if got := must(os.Stat(d.Path(name))).Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

func TestRemovalFreesMemory(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	d := disk.NewMemory()
	f := must(d.Create("f"))
	must(f.WriteAt(make([]byte, 16<<20), 0))
	before := heap()
	check(errors.Join(f.Close(), d.Remove("f")))
	if freed := before - heap(); freed < 15<<20 {
		t.Errorf("removing 16 MiB freed %d bytes", freed)
	}
	runtime.KeepAlive([]any{d, f})
}
