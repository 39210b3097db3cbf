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
	path := KeyPath(key)
	if exchange == api.TopicExchange && path != "" && !reserved(key) {
		return path[1:]
	}
	return ExchangePrefix + escapeName.Replace(exchange) + path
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
		exchange, path = api.TopicExchange, "/"+topic
	}
	return exchange, PathKey(path)
}

// A routing key may have any bytes, and a topic may not. Those stand as runes for private use, from this one on.
const firstByteRune = 0xf700

func standsForByte(r rune) bool { return r >= firstByteRune && r <= firstByteRune+0xff }

// KeyPath returns the path of a routing key. Its dots and its slashes change places.
func KeyPath(key string) string {
	if key == "" {
		return ""
	}
	path := append(make([]byte, 0, 256), '/')
	for key != "" {
		r, size := utf8.DecodeRuneInString(key)
		if r == 0 || (r == utf8.RuneError && size == 1) || standsForByte(r) {
			r, size = firstByteRune+rune(key[0]), 1
		}
		path, key = utf8.AppendRune(path, swapSeparator(r)), key[size:]
	}
	return string(path)
}

// PathKey is the opposite of [KeyPath].
func PathKey(path string) string {
	key := make([]byte, 0, 256)
	for _, r := range path[min(len(path), 1):] {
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
