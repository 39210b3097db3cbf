package wire

import (
	"strings"
	"testing"
	"testing/iotest"
)

func TestAFrameIsReadAsItCame(t *testing.T) {
	frames := []string{"+OK\r\n", "$-1\r\n", "*0\r\n", "$4\r\n\r\n\r\n\r\n", "%1\r\n+a\r\n*2\r\n:1\r\n_\r\n", "-ERR no\r\n", "$9000\r\n" + strings.Repeat("x", 9000) + "\r\n"}
	r := NewReader(iotest.OneByteReader(strings.NewReader(strings.Join(frames, ""))), 1<<20)
	for _, want := range frames {
		frame, err := r.ReadFrame()
		if err != nil || string(frame) != want {
			t.Fatalf("got %.40q, %v; want %.40q", frame, err, want)
		}
		if _, err := ParseFrame(frame); err != nil {
			t.Errorf("%.40q: %v", frame, err)
		}
	}
	for _, bad := range []string{"?\r\n", "*2\r\n:1\r\n", "$1\r\nab\r\n", "*x\r\n", strings.Repeat("%999999999999999999\r\n", 10)} {
		if frame, err := NewReader(strings.NewReader(bad), 1<<20).ReadFrame(); err == nil {
			t.Errorf("%q was read as %q", bad, frame)
		}
	}
}
