package wire

import (
	"bytes"

	"github.com/fanlog/fanlog/api"
)

// PackMessage returns a packed batch of one message as a word, without the frame of its bulk string.
func PackMessage(m api.Message) string {
	var w Writer
	w.Messages([]api.Message{m})
	_, packed, _ := bytes.Cut(w.Buf, []byte("\r\n"))
	return string(bytes.TrimSuffix(packed, []byte("\r\n")))
}
