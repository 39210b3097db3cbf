package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

func numberedLines(r io.Reader) (lines []string, err error) {
	err = eachLine(r, func(number int, line []byte) error {
		lines = append(lines, fmt.Sprintf("%d %s", number, line))
		return nil
	})
	return lines, err
}

func TestLinesReadAlikeHoweverTheFileWasSaved(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	}
	want := []string{"1 one", "4  twö 😀 ", "5 three"}
	for _, saved := range encodings {
		for _, end := range []string{"\n", "\r\n", "\r"} {
			file, err := saved.NewEncoder().String(strings.ReplaceAll("one\n\n \t\n twö 😀 \nthree", "\n", end))
			if err != nil {
				t.Fatal(err)
			}
			got, err := numberedLines(iotest.OneByteReader(strings.NewReader(file)))
			if err != nil || !slices.Equal(got, want) {
				t.Errorf("%v with %q: got %q, %v", saved, end, got, err)
			}
		}
	}
}

func TestLineCutShortByAnErrorIsNotPassedOn(t *testing.T) {
	got, err := numberedLines(io.MultiReader(strings.NewReader("wh\xffole\nhal"), iotest.ErrReader(io.ErrClosedPipe)))
	if !errors.Is(err, io.ErrClosedPipe) || !slices.Equal(got, []string{"1 wh\xffole"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
