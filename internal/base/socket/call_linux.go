package socket

import (
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Go's runtime takes every system call for one that may block, and wakes its monitor thread to watch it. These never
// block, so a busy process makes most of them without telling the runtime (the row "publish-64" of bench).
//
// The monitor also preempts goroutines, and in an idle process it sleeps until a system call or a timer is due.
// So the runtime is told of a call unless it has a timer that is due within rawTime.

const (
	rawTime = 10 * time.Millisecond
	// rawBytes keeps such a call short, since the garbage collector has to wait for it.
	rawBytes = 16 << 10
)

var hasTimer atomic.Bool

// call sends or receives, and returns how many bytes it has moved.
func call(number, fd uintptr, p []byte) (int, syscall.Errno) {
	const flags = unix.MSG_DONTWAIT | unix.MSG_NOSIGNAL
	isRaw := hasTimer.Load()
	if !isRaw && hasTimer.CompareAndSwap(false, true) {
		time.AfterFunc(rawTime, func() { hasTimer.Store(false) })
	}
	for {
		var n uintptr
		var errno syscall.Errno
		if isRaw && len(p) <= rawBytes {
			n, _, errno = unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
		} else {
			n, _, errno = unix.Syscall6(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
		}
		switch errno {
		case 0:
			return int(n), 0
		case unix.EINTR:
		default:
			return 0, errno
		}
	}
}
