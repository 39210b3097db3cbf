// Package admin declares each administrative call once: its HTTP route, its RESP
// command, its shapes, and how it runs on an [api.Broker]. The two doors serve all
// that is declared here, OpenAPI describes it, and the Go client and the command
// line send it, so none of them has a list of its own.
//
// A call is about some names, such as a queue's. They are the placeholders of its
// route, and the first words of its command, in the same order. It takes one
// argument: a query or a JSON body over HTTP, and its last word over RESP.
//
// Where the doors offer different things, such as a PUT that creates or replaces,
// a call has only a route or only a command. Calls that carry packed messages,
// or that stream, are written by hand in the doors.
package admin

import (
	"reflect"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// Spec is what the doors need to know of a call.
type Spec struct {
	// ID and Summary are for OpenAPI.
	ID, Summary string
	// Route is such as "GET /queues/{queue}", or empty.
	Route string
	// Command is such as "FL.QUEUE.INFO namespace queue", or empty. Words in
	// brackets may be left out.
	Command string
	// In and Out are the JSON shapes of the argument and the answer.
	In, Out reflect.Type

	traits Trait
}

// Trait is something unusual about a call.
type Trait uint

// The traits.
const (
	// Global calls are the same in every namespace.
	Global Trait = 1 << iota
	// Local calls are answered by the node that is asked, with or without a leader.
	Local
	// Repeatable calls may be sent again if their answer is lost. Every GET is.
	Repeatable
	// Impatient calls are not tried again after "unavailable", which may be about another node.
	Impatient
	// Slow calls may take any time.
	Slow
	// InSteps calls are slow, stop if their client goes, and fail with a [wire.PartialError].
	InSteps
	// Creates calls answer 201.
	Creates
	// MayCreate calls answer 201 if they set [Request.Created].
	MayCreate
	// Secret calls have an answer that no cache may keep.
	Secret
)

// Is reports whether the call has any of the traits.
func (s Spec) Is(traits Trait) bool { return s.traits&traits != 0 }

// Describe returns s.
func (s Spec) Describe() Spec { return s }

// Nothing is the argument or the answer of a call that has none.
type Nothing struct{}

// Call takes an Arg, whose JSON shape is In, and gives a Value, whose shape is Out.
type Call[In, Out, Arg, Value any] struct {
	Spec
	run func(*Request, Arg) (Value, error)
	// answer is run between the shapes, to which HTTP may add.
	answer func(*Request, In) (Out, error)
}

// Declaration is a [Call] as a door sees it.
type Declaration interface {
	Describe() Spec
	AnswerHTTP(r *Request, decode func(into any) error) (any, error)
	AnswerRESP(r *Request, words [][]byte, w *wire.Writer) error
}

var declared []Declaration

// All returns every call.
func All() []Declaration { return declared }

// declare adds a call to both doors. Give it the shapes; the other types follow from run.
func declare[In, Out, Arg, Value any](
	id, summary, route, command string, run func(*Request, Arg) (Value, error), traits ...Trait,
) *Call[In, Out, Arg, Value] {
	c := &Call[In, Out, Arg, Value]{run: run, Spec: Spec{
		ID: id, Summary: summary, Route: route, Command: command, In: reflect.TypeFor[In](), Out: reflect.TypeFor[Out](),
	}}
	for _, trait := range traits {
		c.traits |= trait
	}
	if c.method() == "GET" {
		c.traits |= Repeatable
	}
	c.answer = func(r *Request, in In) (out Out, err error) {
		arg, err := jsonform.API[Arg](in)
		if err != nil {
			return out, err
		}
		value, err := run(r, arg)
		return jsonform.From[Out](value), err
	}
	declared = append(declared, c)
	return c
}

// declareHTTP adds a call that has no command.
func declareHTTP[In, Out, Arg, Value any](
	id, summary, route string, run func(*Request, Arg) (Value, error), traits ...Trait,
) *Call[In, Out, Arg, Value] {
	return declare[In, Out](id, summary, route, "", run, traits...)
}

// declareRESP adds a call that has no route.
func declareRESP[In, Out, Arg, Value any](command string, run func(*Request, Arg) (Value, error), traits ...Trait) *Call[In, Out, Arg, Value] {
	return declare[In, Out]("", "", "", command, run, traits...)
}
