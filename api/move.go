package api

// MoveOptions selects messages to move. It needs To, and IDs, All, State, ErrorGroup or Where.
type MoveOptions struct {
	// To is the queue that gets them.
	To  string
	IDs []ID
	All bool
	// State narrows the choice. Without it, messages that are out with a consumer stay.
	State State
	// Where narrows it by a selector, which may read the value.
	Where string
	// ErrorGroup narrows it to the failed messages of one [ErrorGroup].
	ErrorGroup string
	// DryRun only counts.
	DryRun bool
	// Progress, unless nil, makes the call one step of a long search.
	Progress *Progress
}
