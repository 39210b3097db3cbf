package clustertest

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/fanlog/fanlog/api"
)

// waiting is a connection on which a request can be left for a paused node.
type waiting struct {
	net.Conn
	t *testing.T
}

func dialDoor(t *testing.T, address string) waiting {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	return waiting{conn, t}
}

func (w waiting) send(request kmsg.Request) {
	_, err := w.Write(kmsg.NewRequestFormatter().AppendRequest(nil, request, 1))
	must(w.t, err)
}

// answered reports false if the node has hung up instead.
func (w waiting) answered(response kmsg.Response) bool {
	var size uint32
	if binary.Read(w, binary.BigEndian, &size) != nil {
		return false
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(w, frame)
	must(w.t, err)
	must(w.t, response.ReadFrom(frame[4:]))
	return true
}

func TestALeaderThatWasPausedGivesNoStaleAnswer(t *testing.T) {
	if pauseSignal == nil {
		t.Skip("this system cannot pause a process")
	}
	c, ctx := newIdleCluster(t, 3, rand.New(rand.NewPCG(1, 1)), newReport()), t.Context()
	for _, n := range c.nodes() {
		n.flags = []string{"--kafka", "0"}
	}
	c.recover()
	old := c.leader()
	other := c.except(old)[0]
	b := c.connect(c.seatOf(other))
	_, err := b.EnsureTopic(ctx, "t", api.TopicConfig{Partitions: 1})
	must(t, err)

	var lists, fetches, webs []waiting
	for range 8 {
		at := old.listeners.Load()
		lists, fetches, webs = append(lists, dialDoor(t, at.Kafka)), append(fetches, dialDoor(t, at.Kafka)), append(webs, dialDoor(t, at.HTTP))
	}
	for _, w := range append(lists, fetches...) {
		w.send(&kmsg.ApiVersionsRequest{})
		w.answered(&kmsg.ApiVersionsResponse{})
	}
	old.signal(pauseSignal)
	c.await("another leader", func() error {
		if s, err := c.status(other); err != nil || s.Leader == "" || s.Leader == old.id {
			return fmt.Errorf("the status is %+v: %w", s, errDown)
		}
		_, err := b.EnsureQueue(ctx, "new", api.QueueConfig{})
		return err
	})
	_, err = b.PublishBatch(ctx, []api.Message{{Topic: "t"}, {Topic: "t"}, {Topic: "t"}})
	must(t, err)

	for i := range lists {
		lists[i].send(&kmsg.ListOffsetsRequest{Version: 1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: "t", Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: api.Latest}}},
		}})
		fetches[i].send(&kmsg.FetchRequest{Version: 4, Topics: []kmsg.FetchRequestTopic{
			{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{FetchOffset: 3}}},
		}})
		_, err := io.WriteString(webs[i], "GET /queues/new HTTP/1.1\r\nHost: localhost\r\n\r\n")
		must(t, err)
	}
	old.signal(resumeSignal)
	for i := range lists {
		list, fetch := &kmsg.ListOffsetsResponse{Version: 1}, &kmsg.FetchResponse{Version: 4}
		if lists[i].answered(list) && list.Topics[0].Partitions[0].Offset != 3 {
			t.Errorf("the end is given as %+v", list.Topics)
		}
		if fetches[i].answered(fetch) && fetch.Topics[0].Partitions[0].ErrorCode != 0 {
			t.Errorf("a fetch at the end got %+v", fetch.Topics)
		}
		if response, err := http.ReadResponse(bufio.NewReader(webs[i]), nil); err == nil {
			response.Body.Close()
			if response.StatusCode == http.StatusNotFound {
				t.Error("the new queue is not found")
			}
		}
	}
}
