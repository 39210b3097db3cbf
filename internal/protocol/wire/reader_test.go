package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fanlog/fanlog/api"
)

const testFrame = 1 << 20

// readCommands returns every command of a stream, and what ended it.
func readCommands(src io.Reader) (commands [][]string, err error) {
	r := NewReader(src, testFrame)
	for {
		args, err := r.ReadCommand()
		if err != nil {
			return commands, err
		}
		var words []string
		for _, arg := range args {
			words = append(words, string(arg))
		}
		commands = append(commands, words)
	}
}

func TestCommandsReadTheSameHoweverTheyArrive(t *testing.T) {
	for input, want := range map[string][][]string{
		"*2\r\n$4\r\nECHO\r\n$4\r\na\r\nb\r\n":     {{"ECHO", "a\r\nb"}},
		"*1\r\n$0\r\n\r\n*0\r\n*1\r\n$1\r\nx\r\n":  {{""}, {"x"}},
		"\ufeffPING\r\n\r\n\n  ECHO \t hi \n":      {{"PING"}, {"ECHO", "hi"}},
		`ECHO "a b\x41\n\"\q" '' 'it\'s\n'` + "\n": {{"ECHO", "a bA\n\"q", "", `it's\n`}},
		`FL.PULL default q {"limit":2}` + "\r\n":   {{"FL.PULL", "default", "q", `{"limit":2}`}},
	} {
		for _, src := range []io.Reader{strings.NewReader(input), iotest.OneByteReader(strings.NewReader(input))} {
			if got, err := readCommands(src); !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
				t.Errorf("%q gave %q, %v; want %q", input, got, err, want)
			}
		}
	}
}

func TestCommandsSurviveTheBufferMoving(t *testing.T) {
	var w Writer
	var want [][]string
	for size := 1; size < testFrame/2; size += 1 + size/3 {
		want = append(want, []string{fmt.Sprint(size), strings.Repeat("ab", size)[:size], "end"})
		w.Strings(want[len(want)-1]...)
	}
	got, err := readCommands(iotest.HalfReader(bytes.NewReader(w.Buf)))
	if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
		t.Fatalf("read %d of %d commands intact, then %v", len(got), len(want), err)
	}
}

func TestBadFramesAreRefused(t *testing.T) {
	for input, want := range map[string]error{
		"*-1\r\n":                               ErrProtocol,
		"*1\r\n$-1\r\n":                         ErrProtocol,
		"*1\r\n:1\r\n":                          ErrProtocol,
		"*1\n$1\nx\n":                           ErrProtocol,
		"*1\r\n$1\r\nxy\r\n":                    ErrProtocol,
		"*1\r\n$99999999999999999999\r\n":       ErrProtocol,
		"*" + strings.Repeat("1", 100):          ErrProtocol,
		"ECHO \"open\r\n":                       ErrProtocol,
		"ECHO 'a'b\r\n":                         ErrProtocol,
		strings.Repeat("x", maxInline+1):        ErrProtocol,
		"POST / HTTP/1.1\r\n":                   ErrProtocol,
		"OPTIONS /x?y HTTP/1.1\r\n":             ErrProtocol,
		"host: localhost\r\n":                   ErrProtocol,
		"\x16\x03\x01\nPING\r\n":                ErrProtocol,
		"*999999999\r\n":                        api.ErrTooLarge,
		"*1\r\n$999999999999\r\n":               api.ErrTooLarge,
		"*2\r\n$4\r\nECHO\r\n$1048570\r\nabc":   api.ErrTooLarge,
		"*2\r\n$4\r\nECHO\r\n$100\r\ncut short": io.ErrUnexpectedEOF,
	} {
		if got, err := readCommands(strings.NewReader(input)); len(got) > 0 || !errors.Is(err, want) {
			t.Errorf("%.40q gave %q, %v; want %v", input, got, err, want)
		}
	}
}

func TestMemoryFollowsBytesReceivedAndNotBytesDeclared(t *testing.T) {
	r := NewReader(strings.NewReader("*100000\r\n$60000000\r\n"+strings.Repeat("x", 10_000)), 64<<20)
	if _, err := r.ReadCommand(); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	if len(r.buf) > 20_000 || cap(r.spans) > 0 {
		t.Fatalf("holds %d bytes and %d spans", len(r.buf), cap(r.spans))
	}
}

func TestHugeBufferIsLetGoOnceEmpty(t *testing.T) {
	var w Writer
	w.Strings(strings.Repeat("x", 2*keptBuffer))
	r := NewReader(bytes.NewReader(w.Buf), 64<<20)
	if _, err := r.ReadCommand(); err != nil {
		t.Fatal(err)
	}
	if _, err := r.ReadCommand(); !errors.Is(err, io.EOF) || len(r.buf) > busyBuffer {
		t.Fatalf("holds %d bytes after %v", len(r.buf), err)
	}
}

func TestRepliesInBothProtocols(t *testing.T) {
	for resp3, want := range map[bool]string{
		false: "*2\r\n+OK\r\n*4\r\n$1\r\nn\r\n:-7\r\n$1\r\nx\r\n$-1\r\n",
		true:  ">2\r\n+OK\r\n%2\r\n$1\r\nn\r\n:-7\r\n$1\r\nx\r\n_\r\n",
	} {
		w := Writer{RESP3: resp3}
		w.Push(2)
		w.Status("OK")
		w.Map(2)
		w.String("n")
		w.Int(-7)
		w.Bulk([]byte("x"))
		w.Null()
		if string(w.Buf) != want {
			t.Fatalf("wrote %q, want %q", w.Buf, want)
		}
		reply := readReply(t, &w)
		if fields := reply.Items[1]; fields.Field("n").Int != -7 || fields.Field("x").Kind != KindNull || fields.Field("y").Kind != 0 {
			t.Errorf("read %+v", reply)
		}
	}
}

func TestDeepReplyIsRefused(t *testing.T) {
	_, err := NewReader(strings.NewReader(strings.Repeat("*1\r\n", 1000)), testFrame).ReadReply()
	if !errors.Is(err, ErrProtocol) {
		t.Fatal(err)
	}
}

func readReply(t testing.TB, w *Writer) Reply {
	t.Helper()
	r := NewReader(bytes.NewReader(w.Buf), 64<<20)
	reply, err := r.ReadReply()
	if _, end := r.ReadReply(); err != nil || !errors.Is(end, io.EOF) {
		t.Fatalf("%.200q is not one reply: %v, %v", w.Buf, err, end)
	}
	return reply
}

func FuzzReadCommand(f *testing.F) {
	f.Add([]byte("*2\r\n$4\r\nECHO\r\n$2\r\nhi\r\nPING \"a\\x00\" 'b'\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, _ := readCommands(bytes.NewReader(input))
		trickled, _ := readCommands(iotest.OneByteReader(bytes.NewReader(input)))
		var w Writer
		for _, words := range whole {
			w.Strings(words...)
		}
		again, _ := readCommands(bytes.NewReader(w.Buf))
		if !reflect.DeepEqual(whole, trickled) || !reflect.DeepEqual(whole, again) {
			t.Fatalf("at once %q, by bytes %q, rewritten %q", whole, trickled, again)
		}
	})
}

func FuzzReadReply(f *testing.F) {
	f.Add([]byte("*3\r\n:1\r\n%1\r\n+a\r\n_\r\n$-1\r\n"))
	f.Add([]byte("-LEASE_LOST late\t{\"count\":1}\r\n"))
	f.Fuzz(func(t *testing.T, input []byte) {
		whole, err := NewReader(bytes.NewReader(input), testFrame).ReadReply()
		trickled, err2 := NewReader(iotest.OneByteReader(bytes.NewReader(input)), testFrame).ReadReply()
		if (err == nil) != (err2 == nil) || err == nil && !reflect.DeepEqual(whole, trickled) {
			t.Fatalf("at once %+v, %v; by bytes %+v, %v", whole, err, trickled, err2)
		}
		if refusal := whole.Err(); refusal != nil && slices.Contains([]byte(refusal.Error()), '\n') {
			t.Fatalf("the error %q has two lines", refusal)
		}
	})
}

func TestRepliesReadTheSameInALentRoom(t *testing.T) {
	var w Writer
	for _, size := range []int{0, 10, 3 * firstBuffer, 5} {
		w.Array(2)
		w.Bulk(bytes.Repeat([]byte{byte(size)}, size))
		w.Bulk(bytes.Repeat([]byte{1}, 2*size))
	}
	for _, src := range []io.Reader{bytes.NewReader(w.Buf), iotest.OneByteReader(bytes.NewReader(w.Buf))} {
		plain, lending := NewReader(bytes.NewReader(w.Buf), testFrame), NewReader(src, testFrame)
		var room []byte
		for range 4 {
			want, _ := plain.ReadReply()
			if got, err := lending.ReadReplyIn(&room); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("got %v, %v, want %v", got, err, want)
			}
		}
	}
}
