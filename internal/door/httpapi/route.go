package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// route is one method on one path.
type route struct {
	method, path string
	segments     []string
	id, summary  string
	in, out      reflect.Type
	needed       []reflect.StructField // of in
	serve        func(*call) error

	statuses  []int // of success; the first is the usual one
	rawBody   bool  // the body is a value, so the input is in the query
	stream    bool  // the handler writes events of the output's type itself
	consuming bool  // a GET that HEAD must not stand in for
	global    bool  // the same in every namespace
	public    bool  // it needs no login, and so must hold no body for anyone
	local     bool  // every node of a cluster answers it itself, with or without a leader
	spread    bool  // any shard of a wide namespace may answer it
	confluent bool  // its refusals have the codes of Confluent's registry too
	// mediaType is set if the handler writes a body of its own that is not JSON.
	mediaType string
}

// nothing is the input or the output of a route that has none.
type nothing = admin.Nothing

// newRoute declares a route such as "GET /queues/{queue}". Its input is the
// query of a GET or a DELETE, and else the JSON body.
func newRoute[In, Out any](pattern, id, summary string, handle func(*call, In) (Out, error), options ...func(*route)) route {
	r := bareRoute(pattern, id, summary, reflect.TypeFor[In](), reflect.TypeFor[Out]())
	r.serve = func(c *call) error {
		var in In
		if err := c.decode(&in); err != nil {
			return err
		}
		out, err := handle(c, in)
		if err != nil || c.route.stream || c.route.mediaType != "" {
			return err
		}
		return c.answer("application/json", out)
	}
	for _, option := range options {
		option(&r)
	}
	return r
}

// bareRoute returns a route that has yet to be told how to serve.
func bareRoute(pattern, id, summary string, in, out reflect.Type) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{
		method: method, path: path, segments: strings.Split(path[1:], "/"), id: id, summary: summary,
		in: in, out: out, statuses: []int{http.StatusOK},
		needed: slices.DeleteFunc(jsonform.Fields(in), func(field reflect.StructField) bool { return field.Tag.Get("missing") == "" }),
	}
}

func writes(mediaType string) func(*route) { return func(r *route) { r.mediaType = mediaType } }

func rawBody(r *route)   { r.rawBody = true }
func stream(r *route)    { r.stream = true }
func consuming(r *route) { r.consuming = true }
func public(r *route)    { r.public = true }
func local(r *route)     { r.local = true }
func spread(r *route)    { r.spread = true }
func global(r *route)    { r.global = true }

// check refuses an input that lacks a field, or contradicts itself.
func (r *route) check(in any) error {
	for _, field := range r.needed {
		if reflect.ValueOf(in).Elem().FieldByIndex(field.Index).IsZero() {
			return api.ErrInvalid.Withf("%s is missing: %s", field.Name, field.Tag.Get("missing"))
		}
	}
	if input, ok := in.(interface{ Check() error }); ok {
		return input.Check()
	}
	return nil
}

func (r *route) takesJSON() bool {
	return r.method != http.MethodGet && r.method != http.MethodDelete && !r.rawBody
}

func (r *route) methods() []string {
	if r.method == http.MethodGet && !r.consuming {
		return []string{http.MethodGet, http.MethodHead}
	}
	return []string{r.method}
}

// find gives c its route and its namespace. It stands in for [http.ServeMux],
// which redirects paths with "//" or "..", and cannot match a name that is "/".
func (c *call) find() error {
	segments, err := splitPath(c.r.URL)
	if err != nil {
		return err
	}
	c.namespace, segments = cutNamespace(segments)
	var allowed []string
	for i := range routes {
		r := &routes[i]
		if !r.matches(segments) {
			continue
		}
		if slices.Contains(r.methods(), c.r.Method) {
			c.route, c.segments, c.status = r, segments, r.statuses[0]
			return nil
		}
		allowed = append(allowed, r.methods()...)
	}
	if allowed == nil {
		return errNoRoute.Withf("there is no route %.200q: /openapi.json lists them; write a / in a name as %%2F", c.r.URL.Path)
	}
	allow := strings.Join(allowed, ", ")
	c.w.Header().Set("Allow", allow)
	return errMethod.Withf("%.200q does not take %.20s: use %s", c.r.URL.Path, c.r.Method, allow)
}

// cutNamespace takes "/ns/{namespace}" off the front of a path that has it.
func cutNamespace(segments []string) (namespace string, rest []string) {
	if len(segments) > 2 && segments[0] == "ns" && segments[1] != "" {
		return segments[1], segments[2:]
	}
	return "", segments
}

// splitPath splits before it unescapes, so that a name may hold a slash.
func splitPath(u *url.URL) ([]string, error) {
	// EscapedPath alone would turn %2F into a slash wherever the client has
	// left some other character unescaped.
	path := u.RawPath
	if path == "" {
		path = u.EscapedPath()
	}
	segments := strings.Split(strings.TrimPrefix(path, "/"), "/")
	for i, segment := range segments {
		var err error
		segments[i], err = url.PathUnescape(segment)
		if err != nil {
			return nil, badEscape(segment)
		}
	}
	return segments, nil
}

func (r *route) matches(segments []string) bool {
	for i, want := range r.segments {
		switch {
		case i == len(segments):
			return false
		case strings.HasSuffix(want, "...}"):
			return true
		case want[0] == '{' && segments[i] == "", want[0] != '{' && segments[i] != want:
			return false
		}
	}
	return len(segments) == len(r.segments)
}

// param returns what the path has for "{name}", or for a final "{name...}".
func (c *call) param(name string) string {
	if i := slices.Index(c.route.segments, "{"+name+"}"); i >= 0 {
		return c.segments[i]
	}
	return strings.Join(c.segments[slices.Index(c.route.segments, "{"+name+"...}"):], "/")
}

// on hands a handler the queue or the topic that the path names first.
func on[T, In, Out any](open func(api.Broker, context.Context, string) (T, error), handle func(*call, T, In) (Out, error)) func(*call, In) (Out, error) {
	return func(c *call, in In) (out Out, err error) {
		subject, err := open(c.broker, c.door.broker.Provisional(c.ctx), c.segments[1])
		if err != nil {
			return out, err
		}
		return handle(c, subject, in)
	}
}
