package api

import "time"

// BrowseOptions selects messages to look at. Within a state, pending ones come
// in the order of delivery (in a fair queue, of arrival within a priority), scheduled
// ones by due time, leased ones by the time of their pull,
// failed ones in publish order, and completed ones as completed.
type BrowseOptions struct {
	// State is the one to list. Without it, all are listed, one after another.
	State State
	// Key, unless nil, lists only the messages that have it.
	Key []byte
	// Where, unless empty, is a selector that the messages must meet.
	Where string
	// ErrorGroup, unless empty, lists only the failed messages of one [ErrorGroup].
	ErrorGroup string
	// Limit is the most messages on a page, up to [MaxPull]; 0 means 100.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
	// Extras asks for the page's Extras.
	Extras bool
}

// BrowsePage is one page of a queue's messages.
type BrowsePage struct {
	Messages []QueuedMessage
	// Extras has those of each message, if they were asked for.
	Extras []Extras
	// NextCursor is empty on the last page. Any other page may be short.
	NextCursor string
	// Skipped counts the messages that Key, Where and the caller's rights have passed over for this page.
	Skipped int
}

// QueuedMessage is a message with its standing in one queue.
type QueuedMessage struct {
	Record
	Standing
}

// Standing is what one queue knows of a message.
type Standing struct {
	State State
	// Attempt counts the attempts made, a running one included.
	Attempt  int
	Priority int
	// Blocked reports that the message is pending behind its key.
	Blocked bool
	// Error is that of the last failed attempt.
	Error string
	// Consumer has the lease of an active or delayed message.
	Consumer string
	// Until is when a scheduled message is due, or when the lease of an active
	// one or the grace of a delayed one runs out.
	Until time.Time
	// ExpiresAt is when the message's TTL runs out, if it has one.
	ExpiresAt time.Time
	// History holds the latest changes of state, oldest first.
	History []Event
}

// Event is one change of a message's state.
type Event struct {
	State State // the state entered
	At    time.Time
	// Note is the consumer's name on entering active, and the error when an
	// attempt has failed.
	Note string
}

// Progress is how far a move has come, or a retry or a purge with a selector. A call that is given one examines
// some ten thousand messages, and updates it. Call again, with the same options, until Cursor is empty.
type Progress struct {
	Cursor string
	// Examined counts the messages of all those calls.
	Examined int64
}

// Extras is what is stored of a message beyond its [Record], for an exact copy of it.
type Extras struct {
	Priority  int
	TTL       time.Duration
	DeliverAt time.Time
	Envelope  Envelope
}
