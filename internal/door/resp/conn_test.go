package resp

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// bulk returns the content of the bulk string that write makes.
func bulk(write func(*wire.Writer)) string {
	var w wire.Writer
	write(&w)
	_, body, _ := bytes.Cut(w.Buf, []byte("\r\n"))
	return string(body[:len(body)-2])
}

func packMessages(topic string, values ...string) string {
	var messages []api.Message
	for _, value := range values {
		messages = append(messages, api.Message{Topic: topic, Value: []byte(value)})
	}
	return bulk(func(w *wire.Writer) { w.Messages(messages) })
}

func packReceipts(deliveries ...api.Delivery) string {
	var receipts []api.Receipt
	for _, d := range deliveries {
		receipts = append(receipts, d.Receipt)
	}
	return bulk(func(w *wire.Writer) { w.Receipts(receipts) })
}

func (p *peer) deliveries() []api.Delivery {
	p.t.Helper()
	reply := p.reply()
	must(p.t, reply.Err())
	deliveries, err := wire.ParseDeliveriesInto(nil, reply.Bytes)
	must(p.t, err)
	return deliveries
}

func TestPipelinedCommandsAnswerInOrderAndSeeEarlierOnes(t *testing.T) {
	const n = 2000
	p := openDoor(t).connect()
	var pipeline strings.Builder
	for i := range n {
		pipeline.WriteString(frame("FL.PUBLISH", "default", packMessages("t/a", fmt.Sprint(i))))
		pipeline.WriteString(frame("FL.PUBLISH", "default", packMessages("", "no topic")))
		pipeline.WriteString(frame("ECHO", fmt.Sprint(i)))
	}
	p.send(pipeline.String() + frame("FL.PULL", "default", "q", `{"limit":10000}`))

	for i := range n {
		results, err := wire.ParseResults(nil, p.reply().Bytes)
		refusal, echo := p.reply().Err(), string(p.reply().Bytes)
		if err != nil || !results[0].Stored || !errors.Is(refusal, api.ErrInvalid) || echo != fmt.Sprint(i) {
			t.Fatalf("round %d got %+v, %v; %v; %q", i, results, err, refusal, echo)
		}
	}
	deliveries := p.deliveries()
	if len(deliveries) != n {
		t.Fatalf("the pull saw %d of %d messages", len(deliveries), n)
	}
	for i, d := range deliveries {
		if string(d.Value) != fmt.Sprint(i) {
			t.Fatalf("message %d is %q", i, d.Value)
		}
	}
}

func TestHalfACommandHoldsNoEarlierReplyBack(t *testing.T) {
	p := openDoor(t).connect()
	p.send(frame("FL.PUBLISH", "default", packMessages("t/a", "x")) + "*1\r\n$4\r\nPI")
	must(t, p.reply().Err())
	p.send("NG\r\n")
	if got := string(p.reply().Bytes); got != "PONG" {
		t.Fatal(got)
	}
}

func TestCommandsThatArriveDuringAWaitRunAfterIt(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	p.send("PING\r\n" + frame("FL.PULL", "default", "q", `{"wait":"1h"}`))
	p.reply()
	eventually(t, "the pull waits", func() bool { return d.info().Consumers == 1 })
	long := strings.Repeat("x", 20_000)
	p.send(frame("ECHO", long))
	_, err := d.api.Publish(t.Context(), api.Message{Topic: "t/a"})
	must(t, err)
	if len(p.deliveries()) != 1 || string(p.reply().Bytes) != long {
		t.Fatal("the replies are not a delivery and then the echo")
	}
}

func TestBlockedPullEndsWhenItsClientGoes(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	p.send(frame("FL.PULL", "default", "q", `{"wait":"1h"}`))
	eventually(t, "the pull waits", func() bool { return d.info().Consumers == 1 })
	p.send("PING\r\n") // the end must be seen behind this
	p.Close()
	eventually(t, "the connection ends", func() bool { return d.connections() == 0 })
	_, err := d.api.Publish(t.Context(), api.Message{Topic: "t/a"})
	must(t, err)
	if got, err := d.queue.Pull(t.Context(), api.PullOptions{}); err != nil || len(got) != 1 || got[0].Attempt != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestClientThatStopsSendingStillGetsItsReplies(t *testing.T) {
	p := openDoor(t).connect()
	p.send(frame("FL.PUBLISH", "default", packMessages("t/a", "x")) + "FL.QUEUE.PAUSE default q\n")
	must(t, p.CloseWrite())
	must(t, p.reply().Err())
	must(t, p.reply().Err())
	p.expectEnd()
}

func TestStalledReaderHurtsOnlyItself(t *testing.T) {
	d := openDoor(t)
	// Two batches wait in the outbox at most, and the kernel has buffers too.
	if taken := d.connect().stall(); taken > 6*outboxBytes {
		t.Fatalf("the door took %d bytes from a client that reads nothing", taken)
	}
	must(t, d.connect().do("FL.PUBLISH", "default", packMessages("t/a", "x")).Err())
}

func TestBrowserCannotSmuggleCommandsInAPost(t *testing.T) {
	d := openDoor(t)
	p := d.connect()
	p.send("POST / HTTP/1.1\r\nHost: localhost:9001\r\nContent-Type: text/plain\r\n\r\nFL.QUEUE.DELETE default q\r\n")
	if err := p.reply().Err(); err == nil || !strings.Contains(err.Error(), "HTTP") {
		t.Errorf("got %v", err)
	}
	p.expectEnd()
	d.info() // the queue is still there
}

func TestBadFrameGetsAnErrorAfterTheEarlierRepliesAndAClose(t *testing.T) {
	d := openDoor(t)
	for input, want := range map[string]string{
		"*1\r\n$x\r\n": "protocol error",
		"*2\r\n$4\r\nECHO\r\n$999999999\r\n" + strings.Repeat("x", 1<<20): "limit",
	} {
		p := d.connect()
		p.send(frame("FL.PUBLISH", "default", packMessages("t/a", "x")) + input)
		must(t, p.reply().Err())
		if err := p.reply().Err(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q got %v", input, err)
		}
		p.expectEnd()
	}
}

func TestTiedConsumerLeavesWithItsConnection(t *testing.T) {
	d := openDoor(t)
	tied, puller := d.connect(), d.connect()
	must(t, tied.do("FL.TIE", "default", "q", "w").Err())
	must(t, tied.do("FL.PUBLISH", "default", packMessages("t/a", "x")).Err())
	must(t, puller.do("FL.PULL", "default", "q", `{"consumer":"w"}`).Err())
	must(t, puller.do("QUIT").Err())
	puller.expectEnd()
	if counts := d.info().Counts; counts.Active != 1 {
		t.Fatalf("after the other connection ended: %+v", counts)
	}
	tied.Close()
	eventually(t, "the message is pending again", func() bool { return d.info().Counts.Pending == 1 })
}
