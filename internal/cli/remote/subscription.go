package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// Subscription reads the door's Server-Sent Events.
type Subscription struct {
	io.Closer
	client *Client
	lines  *bufio.Reader
}

// Event is a message, or the news that some were dropped.
type Event struct {
	Record  jsonform.Record
	Dropped int64
}

// Subscribe returns once nothing that is published can be missed. The
// subscription ends with ctx.
func (c *Client) Subscribe(ctx context.Context, query jsonform.SubscribeQuery) (*Subscription, error) {
	response, err := c.send(ctx, Get(query, "subscribe"))
	if err != nil {
		return nil, err
	}
	lines := bufio.NewReaderSize(response.Body, 64<<10)
	if greeting, _ := lines.ReadSlice('\n'); string(greeting) != ": subscribed\n" {
		response.Body.Close()
		return nil, c.notFanlog("a body that fanlog does not send")
	}
	return &Subscription{response.Body, c, lines}, nil
}

// Next waits for an event.
func (s *Subscription) Next() (event Event, err error) {
	dropped := false
	for {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return event, api.ErrUnavailable.Withf("%s ended the subscription: subscribe again, or use a queue to miss nothing", s.client.root())
		}
		if string(line) == ": closed\n" {
			return event, fmt.Errorf("%s ended the subscription, as an admin has closed it or its login has ended", s.client.root())
		}
		dropped = dropped || string(line) == "event: dropped\n"
		data, ok := bytes.CutPrefix(line, []byte("data: "))
		if !ok {
			continue
		}
		if dropped {
			var report jsonform.Dropped
			err = json.Unmarshal(data, &report)
			return Event{Dropped: report.Dropped}, err
		}
		err = json.Unmarshal(data, &event.Record)
		return event, err
	}
}
