package wire

import (
	"bytes"
	"context"
	"encoding/hex"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/usertext"
)

// MaxArguments is the most words in a command.
const MaxArguments = 1 << 17

// ReadCommand returns the words of the next command, of which there is at least
// one. They are valid until the next call.
//
//	*2\r\n$4\r\nECHO\r\n$2\r\nhi\r\n    an array of bulk strings, or
//	ECHO "hi"\r\n                       inline, as typed into a terminal
func (r *Reader) ReadCommand() ([][]byte, error) {
	for {
		clear(r.args) // so that they pin no buffer that has been replaced
		r.args = r.args[:0]
		first, err := r.beginFrame()
		if err != nil {
			return nil, err
		}
		if first == '*' {
			err = r.readArguments()
		} else {
			err = r.readInline(first)
		}
		if err != nil {
			return nil, err
		}
		if len(r.args) > 0 {
			return r.args, nil
		}
	}
}

// ParseCommand returns the words of a frame, which point into it, if it is exactly one array of them.
// It is for a reader that has no stream, as the zero value has not.
func (r *Reader) ParseCommand(frame []byte) (words [][]byte, ok bool) {
	if len(frame) == 0 || frame[0] != '*' {
		return nil, false
	}
	r.buf, r.maxFrame, r.args = frame, len(frame), r.args[:0]
	r.start, r.next, r.end = 0, 0, len(frame)
	ok = r.readArguments() == nil && r.next == r.end && len(r.args) > 0
	return r.args, ok
}

func (r *Reader) readArguments() error {
	count, err := r.lengthOf('*')
	if err != nil {
		return err
	}
	if count > MaxArguments {
		return api.ErrTooLarge.Withf("the command has %d arguments, and the limit is %d: send less in one call", count, MaxArguments)
	}
	r.spans = r.spans[:0]
	for range count {
		length, err := r.lengthOf('$')
		if err != nil {
			return err
		}
		s, err := r.bulk(length)
		if err != nil {
			return err
		}
		if len(r.spans) == cap(r.spans) {
			if err := r.Account.Await(context.Background(), int64(len(r.buf)+2*argumentBytes*len(r.spans))); err != nil {
				return err
			}
		}
		r.spans = append(r.spans, s)
	}
	for _, s := range r.spans {
		r.args = append(r.args, r.bytesOf(s))
	}
	return nil
}

func (r *Reader) lengthOf(want byte) (int64, error) {
	kind, text, err := r.header(maxNumberLine)
	if err != nil {
		return 0, err
	}
	if kind != want {
		return 0, malformed("expected %q, got %q: a command is an array of bulk strings", want, kind)
	}
	return parseLength(text)
}

const (
	maxInline = 64 << 10
	blanks    = " \t\r"
)

func (r *Reader) readInline(first byte) error {
	if first < ' ' && !isBlank(first) && first != '\n' {
		return malformed("byte %#02x starts no command: this port speaks RESP, so check the address and the TLS setting", first)
	}
	line, err := r.line(maxInline)
	if err != nil {
		return err
	}
	line = usertext.Decode(line)
	if isHTTP(line) {
		return malformed("this port speaks RESP, not HTTP: use the broker's HTTP address")
	}
	for {
		line = bytes.TrimLeft(line, blanks)
		if len(line) == 0 {
			return nil
		}
		var word []byte
		word, line, err = cutWord(line)
		if err != nil {
			return err
		}
		r.args = append(r.args, word)
	}
}

// isHTTP reports whether a line is from the head of an HTTP request. Any web
// page can make a browser send one here, with commands in its body.
func isHTTP(line []byte) bool {
	first, rest, _ := bytes.Cut(line, []byte(" "))
	if bytes.EqualFold(first, []byte("POST")) || bytes.EqualFold(first, []byte("Host:")) {
		return true
	}
	return bytes.HasPrefix(rest, []byte("/")) && bytes.Contains(rest, []byte(" HTTP/"))
}

// cutWord takes the first word off a line, and unquotes it in place.
func cutWord(line []byte) (word, rest []byte, err error) {
	quote := line[0]
	if quote != '"' && quote != '\'' {
		end := bytes.IndexAny(line, blanks)
		if end < 0 {
			end = len(line)
		}
		return line[:end:end], line[end:], nil
	}
	word, rest = line[:0], line[1:]
	for len(rest) > 0 && rest[0] != quote {
		c, width := unescape(rest, quote)
		word, rest = append(word, c), rest[width:]
	}
	if len(rest) == 0 || len(rest) > 1 && !isBlank(rest[1]) {
		return nil, nil, malformed("unbalanced quotes in an inline command")
	}
	return word[:len(word):len(word)], rest[1:], nil
}

// unescape returns the byte that text starts with, and how wide it is written.
// Double quotes know \xHH and C's letters; single quotes know only \'.
func unescape(text []byte, quote byte) (c byte, width int) {
	if text[0] != '\\' || len(text) < 2 || quote == '\'' && text[1] != '\'' {
		return text[0], 1
	}
	if text[1] == 'x' && len(text) >= 4 {
		var b [1]byte
		if _, err := hex.Decode(b[:], text[2:4]); err == nil {
			return b[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", text[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return text[1], 2
}

func isBlank(c byte) bool { return strings.IndexByte(blanks, c) >= 0 }
