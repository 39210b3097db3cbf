package clustertest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

const requestTime = 4 * time.Second

type object = map[string]any

// request calls the HTTP door at a seat. Its error is an [api.Error] only if that was the answer.
func (c *cluster) request(seat int, method, path string, body, answer any) error {
	return c.requestAs(c.login, seat, method, path, body, answer)
}

func (c *cluster) requestAs(who login, seat int, method, path string, body, answer any) error {
	var text []byte
	if body != nil {
		text, _ = json.Marshal(body) // which holds only strings and numbers
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), requestTime)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+seatAddress(seat)+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	if who != (login{}) {
		request.SetBasicAuth(who.user, who.password)
	}
	response, err := c.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err = io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	var problem jsonform.Problem
	switch {
	case response.StatusCode < http.StatusBadRequest && answer == nil:
		return nil
	case response.StatusCode < http.StatusBadRequest:
		return json.Unmarshal(text, answer)
	case json.Unmarshal(text, &problem) != nil || problem.Code == "":
		return fmt.Errorf("%s: %s", response.Status, text)
	}
	return problem.API()
}

// webCall is a request whose answer matters only if it is a refusal.
type webCall struct {
	method, path string
	body         object
}

func (c *cluster) send(who login, r webCall) error {
	if r.body == nil {
		return c.requestAs(who, 0, r.method, r.path, nil, nil)
	}
	return c.requestAs(who, 0, r.method, r.path, r.body, nil)
}

func (c *cluster) requestEach(calls ...webCall) error {
	for _, r := range calls {
		if err := c.send(c.login, r); err != nil {
			return fmt.Errorf("%s %s: %w", r.method, r.path, err)
		}
	}
	return nil
}

// inDoubt reports whether a call that has failed may have had its effect. It fails the test
// for a refusal that no fault explains.
func (c *cluster) inDoubt(err error) bool {
	_, answered := errors.AsType[*api.Error](err)
	switch {
	case !answered || errors.Is(err, api.ErrOutcomeUnknown):
		return true
	case !errors.Is(err, api.ErrUnavailable) && c.t.Context().Err() == nil:
		c.t.Errorf("a client is refused: %v", err)
	}
	return false
}
