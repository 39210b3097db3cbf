// Package usertext turns the bytes that people save into UTF-8. A byte order mark at the
// start says whether they are UTF-8 or UTF-16, and is dropped. Without one they pass unchanged.
package usertext

import (
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func decoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// NewReader decodes a stream.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, decoder()) }

// Decode returns a decoded copy of data.
func Decode(data []byte) []byte {
	text, _, _ := transform.Bytes(decoder(), data) // it replaces what is not UTF-16, and so never fails
	return text
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// File decodes a whole file, and ends its lines with \n. If one of them has a NUL or is
// not UTF-8, it returns only the number of that line.
func File(data []byte) (text string, badLine int) {
	text = lineEnds.Replace(string(Decode(data)))
	for i, line := range strings.Split(text, "\n") {
		if !utf8.ValidString(line) || strings.ContainsRune(line, 0) {
			return "", i + 1
		}
	}
	return text, 0
}
