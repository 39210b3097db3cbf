package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/fanlog/fanlog/api"
)

// ErrMoved refuses a command that came to the wrong shard, on a connection that has chosen one
// with FL.SHARD. Nothing has changed.
var ErrMoved = &api.Error{Code: "moved", Message: "the namespace is kept by another shard: ask FL.LOCATE for it"}

// Proof is the answer to FL.PROVE of the node whose key, as FL.LEADER gives it, is that one.
func Proof(key, challenge string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(challenge))
	return hex.EncodeToString(mac.Sum(nil))
}
