package admin

import "strings"

// HTTPRequest is a call on its way to the HTTP door, whose answer is an Out.
type HTTPRequest[Out any] struct {
	Spec
	Method string
	// Path holds the segments after the namespace, not yet escaped.
	Path []string
	// Input is the shape of the argument.
	Input any
}

// HTTP returns the request that makes the call.
func (c *Call[In, Out, Arg, Value]) HTTP(in In, names ...string) HTTPRequest[Out] {
	path := strings.Split(c.Route, "/")[1:]
	for i, segment := range path {
		if strings.HasPrefix(segment, "{") {
			path[i], names = names[0], names[1:]
		}
	}
	return HTTPRequest[Out]{c.Spec, c.method(), path, in}
}

// AnswerHTTP has decode fill in the argument's shape, runs the call, and returns
// the answer's.
func (c *Call[In, Out, Arg, Value]) AnswerHTTP(r *Request, decode func(into any) error) (any, error) {
	var in In
	if err := decode(&in); err != nil {
		return nil, err
	}
	return c.answer(r, in)
}

// thenOverHTTP gives a call that has no value an answer over HTTP.
func (c *Call[In, Out, Arg, Value]) thenOverHTTP(describe func(*Request, In) (Out, error)) *Call[In, Out, Arg, Value] {
	change := c.answer
	c.answer = func(r *Request, in In) (Out, error) {
		if out, err := change(r, in); err != nil {
			return out, err
		}
		return describe(r, in)
	}
	return c
}

func (s Spec) method() string {
	method, _, _ := strings.Cut(s.Route, " ")
	return method
}
