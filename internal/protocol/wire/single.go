package wire

import (
	"bytes"

	"github.com/fanlog/fanlog/api"
)

// PackMessage returns a packed batch of one message as a word, without the frame of its bulk string.
func PackMessage(m api.Message) string { return string(PackMessages([]api.Message{m})) }

// PackMessages returns what [ParseMessages] reads.
func PackMessages(messages []api.Message) []byte {
	var w Writer
	w.Messages(messages)
	_, packed, _ := bytes.Cut(w.Buf, []byte("\r\n"))
	return bytes.TrimSuffix(packed, []byte("\r\n"))
}
