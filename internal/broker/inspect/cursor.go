package inspect

import (
	"encoding/base64"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/storage/codec"
)

// cursorVersion starts a cursor's bytes, so that most other text is refused.
const cursorVersion = 0xC1

// CursorText returns the fields that code lists, for a client to send back.
func CursorText(code func(*codec.Coder)) string {
	return base64.RawURLEncoding.EncodeToString(codec.Encode([]byte{cursorVersion}, code))
}

// ParseCursor sets those fields, unless the text is empty.
func ParseCursor(text string, code func(*codec.Coder)) error {
	if text == "" {
		return nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) == 0 || codec.Decode(raw[1:], code) != nil || CursorText(code) != text {
		return api.ErrInvalid.Withf("%.64q is not a cursor: pass the one of the answer before, such as its next_cursor, unchanged", text)
	}
	return nil
}
