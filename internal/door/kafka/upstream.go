package kafka

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/base/cause"
)

// upstream is a connection to the door of a slice's leader, with the client's login. That door relays
// nothing further. It carries one request at a time, and is closed after any failure.
type upstream struct {
	net.Conn
	spare func() bool
}

func (w *wideNamespace) hangUp(index int) {
	if u := w.upstreams[index]; u != nil {
		u.spare()
		u.Close()
		delete(w.upstreams, index)
	}
}

func (c *conn) upstream(index int) (*upstream, error) {
	if u := c.wide.upstreams[index]; u != nil {
		return u, nil
	}
	if c.server.Router == nil {
		return nil, errLedElsewhere
	}
	origin, err := c.origin(true)
	if err != nil {
		return nil, err
	}
	socket, err := c.server.Router.Dial(c.server.Serving, c.wide.shards[index], doorName, origin)
	if err != nil {
		return nil, err
	}
	u := &upstream{socket, context.AfterFunc(c.open, func() { socket.Close() })}
	c.wide.upstreams[index] = u
	return u, nil
}

// exchange has a slice's leader answer a request.
func (c *conn) exchange(index int, request kmsg.Request) (kmsg.Response, error) {
	if err := c.send(index, request); err != nil {
		return nil, err
	}
	return c.receive(index, request)
}

// send must be followed by receive, unless it fails. The request has then had no effect.
func (c *conn) send(index int, request kmsg.Request) error {
	u, err := c.upstream(index)
	if err != nil {
		return err
	}
	defer c.request.ResetTo(c.request.Charged())
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.clientID)).AppendRequest(nil, request, 0)
	if err := c.request.Need(c.open, cap(frame)); err != nil {
		return err
	}
	if _, err := u.Write(frame); err != nil {
		c.wide.hangUp(index)
		return api.ErrUnavailable.Withf("the leader of slice %d cannot be reached (%v): try again", index, err)
	}
	return nil
}

func (c *conn) receive(index int, request kmsg.Request) (kmsg.Response, error) {
	response := request.ResponseKind()
	err := c.readReply(c.wide.upstreams[index], response)
	if err == nil {
		return response, nil
	}
	c.wide.hangUp(index)
	kind := api.ErrUnavailable
	if request.Key() == kmsg.Produce.Int16() {
		kind = api.ErrOutcomeUnknown
	}
	return nil, cause.Tag(errUnanswered, kind.Withf("the leader of slice %d has not answered (%v): try again", index, err))
}

// errUnanswered marks the failure of a request that has been sent.
var errUnanswered = errors.New("no answer came")

func (c *conn) readReply(from io.Reader, response kmsg.Response) error {
	var size uint32
	if err := binary.Read(from, binary.BigEndian, &size); err != nil {
		return err
	}
	header := 4
	if response.IsFlexible() {
		header++
	}
	if int(size) < header {
		return io.ErrUnexpectedEOF
	}
	if err := c.request.NeedToDeliver(c.open, 2*int(size)); err != nil { // as it comes, and in the reply
		return err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(from, frame); err != nil {
		return err
	}
	return response.ReadFrom(frame[header:])
}
