package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fanlog/fanlog/internal/base/usertext"
)

const (
	// maxValue bounds what is read for one message. The broker's own limit is
	// lower, unless it is configured otherwise.
	maxValue = 256 << 20
	// readSize is the most input to take in at once.
	readSize = 256 << 10
)

var errTooLarge = fmt.Errorf("the input has over %s for one message: split it, or send where to find it", roughSize(maxValue))

// open returns a file, or stdin for "" or "-". Reading it fails once ctx ends.
func open(ctx context.Context, path string) (io.ReadCloser, error) {
	if path == "" || path == "-" {
		if isTerminal(os.Stdin) {
			note("reading what you type, until Ctrl-D")
		}
		return interruptible(ctx, os.Stdin), nil
	}
	f, err := os.Open(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %q (%w): check the path", path, failure.Err)
	}
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{interruptible(ctx, f), f}, nil
}

// interruptible lets ctx end a read that waits on a pipe or a terminal.
func interruptible(ctx context.Context, source io.Reader) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		// The wrapper hides a file's WriteTo, which would bring its own small buffer.
		_, err := io.CopyBuffer(w, struct{ io.Reader }{source}, make([]byte, readSize))
		w.CloseWithError(err)
	}()
	return r
}

func readValue(r io.Reader) ([]byte, error) {
	value, err := io.ReadAll(io.LimitReader(r, maxValue+1))
	if len(value) > maxValue {
		return nil, errTooLarge
	}
	return value, err
}

// readText reads a whole file as an editor saved it, and keeps each line's number.
func readText(source io.Reader) (string, error) {
	data, err := readValue(source)
	if err != nil {
		return "", err
	}
	text, badLine := usertext.File(data)
	if badLine > 0 {
		return "", fmt.Errorf("line %d is not UTF-8: save the file as UTF-8", badLine)
	}
	return text, nil
}

// eachLine passes on the lines of a text that are not blank, with their numbers
// and without their ends. A line is valid during the call.
func eachLine(source io.Reader, handle func(number int, line []byte) error) error {
	// The decoder reads little at a time, and a source may send a batch at each read.
	scanner := bufio.NewScanner(usertext.NewReader(bufio.NewReaderSize(source, readSize)))
	scanner.Buffer(make([]byte, readSize), maxValue)
	scanner.Split(splitAfterLineEnd)
	number, afterCR := 0, false
	// After a failed read, the scanner would still offer the unfinished line.
	for scanner.Scan() && scanner.Err() == nil {
		line := scanner.Bytes()
		if !afterCR || line[0] != '\n' {
			number++
		}
		afterCR = line[len(line)-1] == '\r'
		line = bytes.TrimRight(line, "\r\n")
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := handle(number, line); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return errTooLarge
	}
	return scanner.Err()
}

func splitAfterLineEnd(data []byte, atEOF bool) (int, []byte, error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
		return i + 1, data[:i+1], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}
