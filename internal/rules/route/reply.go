package route

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
)

// A reply address is a topic that no filter matches, however wide, but that of its own inbox:
//
//	$reply/  secret:26  CRC-32 of the secret, in hex:8
//
// The checksum tells one from an ordinary topic, also once its inbox or its broker has gone. It guards
// nothing: whoever makes up an address can publish only into the void.
const (
	replyPrefix   = "$reply/"
	secretBytes   = 26
	checksumBytes = 8
)

// ReplyAddress returns the one for a secret from [crypto/rand.Text].
func ReplyAddress(secret string) string {
	secret = strings.ToLower(secret[:secretBytes])
	return fmt.Sprintf("%s%s%08x", replyPrefix, secret, crc32.ChecksumIEEE([]byte(secret)))
}

// IsReplyAddress reports whether a topic is one.
func IsReplyAddress(topic string) bool {
	return len(topic) == len(replyPrefix)+secretBytes+checksumBytes && topic[0] == replyPrefix[0] && hasReplyForm(topic)
}

func hasReplyForm(topic string) bool {
	rest, ok := strings.CutPrefix(topic, replyPrefix)
	sum, err := strconv.ParseUint(topic[len(topic)-checksumBytes:], 16, 32)
	return ok && err == nil && uint32(sum) == crc32.ChecksumIEEE([]byte(rest[:secretBytes]))
}

// Inbox returns the only selector that matches a reply address.
func Inbox(address string) *Selector {
	return &Selector{filters: []string{address}, syntax: exact, inbox: true}
}
