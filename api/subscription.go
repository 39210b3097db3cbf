package api

import "context"

// Syntax says which characters of a filter are wildcards.
type Syntax string

// The syntaxes of filters.
const (
	// SyntaxAuto, the default, has the wildcards of both SMF and MQTT, and
	// refuses a wildcard character in a place where it is not one.
	SyntaxAuto Syntax = "auto"
	// SyntaxSMF has "*" for a level, "text*" for a level that starts so, a
	// last ">" for one or more levels, and a leading "!" for an exclusion.
	SyntaxSMF Syntax = "smf"
	// SyntaxMQTT has "+" for a level and a last "#" for zero or more.
	SyntaxMQTT Syntax = "mqtt"
	// SyntaxPrefix has a final "*" for any bytes, across levels.
	SyntaxPrefix Syntax = "prefix"
	// SyntaxExact has no wildcards.
	SyntaxExact Syntax = "exact"
)

// HeaderMatch is a condition on a message: each header named here must have
// one of the values listed for it.
type HeaderMatch map[string][]string

// SubscribeConfig says what a subscription receives.
type SubscribeConfig struct {
	// Filters are topic patterns. A message that matches several comes once.
	Filters      []string
	Syntax       Syntax
	MatchHeaders HeaderMatch
	// ExcludeFrom leaves out the messages that have this From.
	ExcludeFrom string
	// Where is a selector that narrows what the filters match, such as
	// "region = 'eu' AND $value.order.total > 100".
	Where string
	// BufferBytes bounds what may wait to be read; 0 means 8 MiB. A message
	// that does not fit is dropped and counted, unless the buffer is empty.
	BufferBytes int
}

// Subscription receives live messages, in each publisher's order. Nothing is
// stored for it.
//
// It may gain methods: implement it only by embedding it.
type Subscription interface {
	// Next waits for a message. After Close it fails with [ErrClosed].
	Next(ctx context.Context) (Record, error)
	// Receive waits for a message, fills records with it and any others that
	// are ready, and returns how many it wrote.
	Receive(ctx context.Context, records []Record) (int, error)
	// Dropped counts the messages that did not fit in the buffer.
	Dropped() int64
	// Breaks counts the times that the network client has lost its connection. It
	// subscribes again, but misses what is published meanwhile. The count rises
	// before any later message can be read.
	Breaks() int64
	// Close ends the subscription. It is safe twice.
	Close() error
}
