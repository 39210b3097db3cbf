package machine

import (
	"errors"
	"fmt"

	"github.com/fanlog/fanlog/api"
)

// NoQueue is the error for a queue that does not exist.
func NoQueue(name string) error {
	return api.ErrNotFound.Withf("queue %.256q does not exist: create it first, or check the name and the namespace", name)
}

// NoTopic is the error for a topic that has not been created.
func NoTopic(name string) error {
	return api.ErrNotFound.Withf("topic %.256q has not been created: create it first, or check the name and the namespace", name)
}

// ErrStale refuses an operation that was made from settings that have changed
// since. Its caller starts over, so no user sees it.
var ErrStale = errors.New("the settings have changed")

// IsStale reports whether an error is [ErrStale].
func IsStale(err error) bool { return errors.Is(err, ErrStale) }

// InBatch says which of several messages an error is about.
func InBatch(err error, place, count int) error {
	refusal, ok := err.(*api.Error) //nolint:errorlint // only a bare refusal can be reworded
	if count == 1 || !ok {
		return err
	}
	reworded := *refusal
	reworded.Message = fmt.Sprintf("message %d of %d: %s", place+1, count, refusal.Message)
	return &reworded
}

// ErrOutOfChain refuses the operations of an entry that does not follow on: see [Link].
var ErrOutOfChain = api.ErrUnavailable.Withf("this node has stopped leading the cluster: connect again")
