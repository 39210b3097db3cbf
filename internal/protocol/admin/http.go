package admin

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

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

const defaultPageSize = 1000

// declareList adds a call that lists items, sorted by name. Over RESP a page is as
// in package api. Over HTTP it is bounded, and has the cursor of the next.
func declareList[List, Item any, P jsonform.Paged[List]](
	id, summary, route, command string, list func(*Request, api.Page) ([]Item, error), name func(Item) string, traits ...Trait,
) *Call[jsonform.Page, List, api.Page, []Item] {
	c := declare[jsonform.Page, List](id, summary, route, command, list, traits...)
	c.answer = func(r *Request, page jsonform.Page) (List, error) { return onePage[List, Item, P](r, page, list, name) }
	return c
}

func onePage[List, Item any, P jsonform.Paged[List]](
	r *Request, page jsonform.Page, list func(*Request, api.Page) ([]Item, error), name func(Item) string,
) (out List, err error) {
	limit := cmp.Or(page.Limit, defaultPageSize)
	if limit < 0 || limit > api.MaxPull {
		return out, api.ErrInvalid.Withf("limit %d is out of range: ask for 1 to %d at a time, and follow next_cursor", limit, api.MaxPull)
	}
	// One more tells whether this page is the last.
	page.Limit = limit + 1
	items, err := list(r, api.Page(page))
	out = jsonform.From[List](items[:min(len(items), limit)])
	if len(items) > limit {
		*P(&out).Next() = name(items[limit-1])
	}
	return out, err
}

// itself is the name of an item that is a name.
func itself(name string) string { return name }

// fromPage sorts names, and leaves out those that are not on the page or after it.
func fromPage(names []string, page api.Page) []string {
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return name <= page.After || !strings.HasPrefix(name, page.Prefix) })
}
