package route

import (
	"strings"
	"unicode/utf8"

	"github.com/fanlog/fanlog/api"
)

// A message to an exchange is stored with a topic that holds the exchange's name and the routing key.
// The key is a path, with a slash before each of its words:
//
//	exchange   key          topic
//	logs       kern.error   $exchange/logs/kern/error
//	logs                    $exchange/logs
//	amq.topic  kern.error   kern/error

// ExchangePrefix starts such a topic.
const ExchangePrefix = "$exchange/"

var (
	escapeName   = strings.NewReplacer("%", "%25", "/", "%2F")
	unescapeName = strings.NewReplacer("%25", "%", "%2F", "/")
)

// ExchangeTopic returns the topic of a message to an exchange.
func ExchangeTopic(exchange, key string) string {
	topic := make([]byte, 0, 256)
	if exchange == api.TopicExchange && key != "" && !reserved(key) {
		return string(appendKeyPath(topic, key)[1:])
	}
	if strings.ContainsAny(exchange, "%/") {
		exchange = escapeName.Replace(exchange)
	}
	return string(appendKeyPath(append(append(topic, ExchangePrefix...), exchange...), key))
}

// IsExchangeTopic reports whether a topic names an exchange.
func IsExchangeTopic(topic string) bool { return strings.HasPrefix(topic, ExchangePrefix) }

// CutExchange returns the exchange and the path of a topic that names one.
func CutExchange(topic string) (exchange, path string, ok bool) {
	rest, ok := strings.CutPrefix(topic, ExchangePrefix)
	if !ok {
		return "", "", false
	}
	exchange, path = cutLevel(rest)
	if strings.Contains(exchange, "%") {
		exchange = unescapeName.Replace(exchange)
	}
	return exchange, path, true
}

// RoutingOf is the opposite of [ExchangeTopic].
func RoutingOf(topic string) (exchange, key string) {
	exchange, path, ok := CutExchange(topic)
	if !ok {
		return api.TopicExchange, keyOfLevels(topic)
	}
	return exchange, PathKey(path)
}

// A routing key may have any bytes, and a topic may not. Those stand as runes for private use, from this one on.
const firstByteRune = 0xf700

func standsForByte(r rune) bool { return r >= firstByteRune && r <= firstByteRune+0xff }

// KeyPath returns the path of a routing key. Its dots and its slashes change places.
func KeyPath(key string) string { return string(appendKeyPath(make([]byte, 0, 256), key)) }

func appendKeyPath(path []byte, key string) []byte {
	if key == "" {
		return path
	}
	path = append(path, '/')
	for key != "" {
		r, size := utf8.DecodeRuneInString(key)
		if r == 0 || (r == utf8.RuneError && size == 1) || standsForByte(r) {
			r, size = firstByteRune+rune(key[0]), 1
		}
		path, key = utf8.AppendRune(path, swapSeparator(r)), key[size:]
	}
	return path
}

// PathKey is the opposite of [KeyPath].
func PathKey(path string) string { return keyOfLevels(path[min(len(path), 1):]) }

func keyOfLevels(levels string) string {
	key := make([]byte, 0, 256)
	for _, r := range levels {
		if standsForByte(r) {
			key = append(key, byte(r-firstByteRune))
		} else {
			key = utf8.AppendRune(key, swapSeparator(r))
		}
	}
	return string(key)
}

func swapSeparator(r rune) rune {
	switch r {
	case '.':
		return '/'
	case '/':
		return '.'
	}
	return r
}
