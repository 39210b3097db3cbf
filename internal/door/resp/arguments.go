package resp

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/budget"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// arguments reads the words of a command, in order. After a fault it returns
// zeros, so that only finish needs checking.
type arguments struct {
	ctx   context.Context // whose request pays for the batches
	usage string
	rest  [][]byte
	err   error
}

func (a *arguments) more() bool { return a.err == nil && len(a.rest) > 0 }

// check keeps the first error that it is given.
func (a *arguments) check(err error) {
	if a.err == nil {
		a.err = err
	}
}

func (a *arguments) fail(format string, args ...any) {
	a.check(api.ErrInvalid.Withf("%s: use %s", fmt.Sprintf(format, args...), a.usage))
}

func (a *arguments) finish() error {
	if a.more() {
		a.fail("there are too many arguments")
	}
	return a.err
}

// bytes returns the next word, which is valid until the command returns.
func (a *arguments) bytes() []byte {
	if !a.more() {
		a.fail("an argument is missing")
		return nil
	}
	word := a.rest[0]
	a.rest = a.rest[1:]
	return word
}

func (a *arguments) string() string { return string(a.bytes()) }

// strings returns all the words that are left.
func (a *arguments) strings() (words []string) {
	for a.more() {
		words = append(words, a.string())
	}
	return words
}

// keyword returns the next word in capitals.
func (a *arguments) keyword() []byte { return upper(a.bytes()) }

// option takes the next word if it is that keyword.
func (a *arguments) option(keyword string) bool {
	if !a.more() || string(upper(a.rest[0])) != keyword {
		return false
	}
	a.rest = a.rest[1:]
	return true
}

func (a *arguments) int() int { return a.parseInt(a.string()) }

func (a *arguments) parseInt(word string) int {
	n, err := strconv.Atoi(word)
	if err != nil {
		a.fail("%.32q is not a whole number", word)
	}
	return n
}

func (a *arguments) uint64() uint64 {
	word := a.bytes()
	n, err := strconv.ParseUint(string(word), 10, 64)
	if err != nil {
		a.fail("%.32q is not a whole number from 0 up", word)
	}
	return n
}

// duration reads a word such as "30s". If none is left, it is 0.
func (a *arguments) duration() time.Duration {
	if !a.more() {
		return 0
	}
	d, err := jsonform.ParseDuration(a.string())
	a.check(err)
	return time.Duration(d)
}

// document reads a word of JSON. If none is left, it is {}.
func document[T any](a *arguments) (form T) {
	if a.more() {
		a.check(jsonform.Decode(a.bytes(), &form))
	}
	return form
}

// value is document for a shape, and returns what that stands for.
func value[Form, Value any](a *arguments) Value {
	v, err := jsonform.API[Value](document[Form](a))
	a.check(err)
	return v
}

// scratch is the room into which one command unpacks its batches. It is pooled,
// so that busy connections allocate none and idle ones hold none.
type scratch struct {
	messages []api.Message
	receipts []api.Receipt
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func newScratch() *scratch { return scratches.Get().(*scratch) }

func (s *scratch) recycle() {
	if cap(s.messages) <= api.MaxPull && cap(s.receipts) <= 2*api.MaxPull {
		clear(s.messages) // they point into a connection's buffer
		s.messages, s.receipts = s.messages[:0], s.receipts[:0]
		scratches.Put(s)
	}
}

// weight is about what a proposal of the batches holds, beyond their packed bytes.
func (s *scratch) weight() int { return 128*len(s.messages) + 32*len(s.receipts) }

// messages reads a packed batch into s, and returns its size.
func (a *arguments) messages(s *scratch) int {
	packed := a.bytes()
	messages, err := wire.ParseMessagesFor(a.ctx, s.messages, packed)
	s.messages = messages
	a.check(err)
	return len(packed)
}

// receipts reads a packed batch into s.
func (a *arguments) receipts(s *scratch) {
	packed := a.bytes()
	a.check(budget.From(a.ctx).Need(a.ctx, wire.ReceiptsFootprint(packed)))
	if a.err != nil {
		return
	}
	receipts, err := wire.ParseReceipts(s.receipts, packed)
	s.receipts = receipts
	a.check(err)
}
