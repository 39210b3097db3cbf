package remote

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// longOperation is how long to wait for a call whose work grows with the backlog.
const longOperation = 24 * time.Hour

// Option changes the request of an administrative call.
type Option func(*Request)

// Patiently waits for as long as the call takes.
func Patiently(r *Request) { r.Wait = longOperation }

// OnlyCreate keeps a PUT from changing what exists.
func OnlyCreate(r *Request) { r.onlyCreate = true }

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
