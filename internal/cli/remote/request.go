package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Request is one call of a route.
type Request struct {
	Method string
	// Path holds the segments after the namespace, not yet escaped.
	Path []string
	// Query, unless nil, is a shape of package jsonform.
	Query any
	// Body is sent as it is if it is a []byte, and else as JSON.
	Body any
	// Wait is how long the broker may rightly take to answer.
	Wait time.Duration
	// NeedsNoLeader marks one that a node answers although it is not ready.
	NeedsNoLeader bool

	namespace  string // in place of the client's
	onlyCreate bool
	consuming  bool // a GET that moves the caller's place, so that a repeat would skip messages
}

// Get returns a request that reads a path.
func Get(query any, path ...string) Request {
	return Request{Method: http.MethodGet, Path: path, Query: query}
}

// Post returns a request that sends a body to a path.
func Post(body any, path ...string) Request {
	return Request{Method: http.MethodPost, Path: path, Body: body}
}

// Waiting returns r with its Wait set.
func (r Request) Waiting(wait time.Duration) Request {
	r.Wait = wait
	return r
}

func (c *Client) build(ctx context.Context, root string, r Request) (_ *http.Request, err error) {
	address := root + "/ns/" + url.PathEscape(cmp.Or(r.namespace, c.namespace))
	if r.Path[0] == "ns" {
		address = root
	}
	for _, segment := range r.Path {
		address += "/" + url.PathEscape(segment)
	}
	if r.Query != nil {
		address = strings.TrimSuffix(address+"?"+encodeQuery(r.Query), "?")
	}
	body, raw := r.Body.([]byte)
	if !raw && r.Body != nil {
		body, err = json.Marshal(r.Body)
		if err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.consuming {
		// Package http repeats a GET whose connection breaks, unless it has a body that cannot be rewound.
		request.Body, request.GetBody = io.NopCloser(bytes.NewReader(nil)), nil
	}
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	if r.onlyCreate {
		request.Header.Set("If-None-Match", "*")
	}
	if len(body) >= largeBody {
		request.Header.Set("Expect", "100-continue")
	}
	return request, nil
}

// encodeQuery gives a parameter for each field of a shape that is not its type's zero.
// A pointer to zero is not.
func encodeQuery(shape any) string {
	query, v := url.Values{}, reflect.ValueOf(shape)
	for _, field := range jsonform.Fields(v.Type()) {
		given := v.FieldByIndex(field.Index)
		if given.IsZero() {
			continue
		}
		switch value := reflect.Indirect(given).Interface().(type) {
		case []string:
			query[field.Name] = value
		case []byte:
			query.Set(field.Name, base64.StdEncoding.EncodeToString(value))
		case time.Time:
			query.Set(field.Name, value.Format(time.RFC3339Nano))
		default:
			query.Set(field.Name, fmt.Sprint(value))
		}
	}
	// The door may read "+" as a wildcard.
	return strings.ReplaceAll(query.Encode(), "+", "%20")
}

// longOperation is how long to wait for a call whose work grows with the backlog.
const longOperation = 24 * time.Hour

// Option changes the request of an administrative call.
type Option func(*Request)

// Patiently waits for as long as the call takes.
func Patiently(r *Request) { r.Wait = longOperation }

// OnlyCreate keeps a PUT from changing what exists.
func OnlyCreate(r *Request) { r.onlyCreate = true }

// In aims a call at another namespace than the client's.
func In(namespace string) Option { return func(r *Request) { r.namespace = namespace } }

// Fetch makes an administrative call.
func Fetch[Out any](ctx context.Context, c *Client, call admin.HTTPRequest[Out], options ...Option) (Out, error) {
	r := Request{Method: call.Method, Path: call.Path, NeedsNoLeader: call.Is(admin.Local)}
	if r.Method == http.MethodGet || r.Method == http.MethodDelete {
		r.Query = call.Input
	} else {
		r.Body = call.Input
	}
	if call.Is(admin.Slow | admin.InSteps) {
		Patiently(&r)
	}
	for _, option := range options {
		option(&r)
	}
	return Call[Out](ctx, c, r)
}

// valueOf returns an answer as package api has it.
func valueOf[Value, Out any](answer Out, err error) (value Value, _ error) {
	if err != nil {
		return value, err
	}
	return jsonform.API[Value](answer)
}

// Do is [Fetch] for a call whose answer says nothing.
func (c *Client) Do(ctx context.Context, call admin.HTTPRequest[admin.Nothing], options ...Option) error {
	_, err := Fetch(ctx, c, call, options...)
	return err
}

// Backup begins the download of a backup, and returns its size, or -1 if a proxy
// has hidden that. It ends with ctx.
func (c *Client) Backup(ctx context.Context) (body io.ReadCloser, size int64, err error) {
	response, err := c.send(ctx, Get(nil, "backup"))
	if err != nil {
		return nil, 0, err
	}
	return response.Body, response.ContentLength, nil
}
