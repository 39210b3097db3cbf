package packet

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"time"
)

// parse reads a packet of any type that a client may send.
func parse(v Version, f Frame) (err error) {
	switch f.Type {
	case TypeConnect:
		_, err = ParseConnect(f)
	case TypePublish:
		err = ParsePublish(v, f, new(Publish))
	case TypeSubscribe, TypeUnsubscribe:
		_, err = ParseSubscribe(v, f, 100)
	case TypeDisconnect:
		_, err = ParseDisconnect(v, f)
	case TypePingreq:
		err = ParsePingreq(v, f)
	default:
		_, err = ParseAck(v, f)
	}
	return err
}

func whole(t testing.TB, data []byte) Frame {
	f, size, err := Cut(data, MaxSize)
	if err != nil || size != len(data) {
		t.Fatalf("%q has a frame of %d bytes: %v", data, size, err)
	}
	return f
}

func FuzzAnyBytesAreAPacketOrAFault(f *testing.F) {
	for _, seed := range []string{
		"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01d",
		"\x10\x25\x00\x04MQTT\x05\xce\x00\x00\x05\x11\x00\x00\x00\x09\x00\x01d\x05\x18\x00\x00\x00\x01\x00\x01w\x00\x01x\x00\x01u\x00\x01p",
		"\x32\x19\x00\x01t\x00\x07\x12\x02\x00\x00\x00\x3c\x26\x00\x00\x00\x01v\x26\x00\x01k\x00\x01vx",
		"\x31\x0c\x00\x01t\x07\x23\x00\x01\x09\x00\x01cx",
		"\x82\x09\x00\x01\x02\x0b\x01\x00\x01#\x2d", "\xa2\x06\x00\x01\x00\x00\x01#",
		"\x50\x08\x00\x01\x80\x04\x1f\x00\x01?", "\x62\x02\x00\x01", "\xc0\x00", "\xe0\x07\x04\x05\x11\x00\x00\x00\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, size, err := Cut(data, 1<<20)
		if err != nil || size > len(data) {
			return
		}
		for _, v := range []Version{V311, V5} {
			err := parse(v, frame)
			if fault, ok := errors.AsType[*Fault](err); err != nil && (!ok || !fault.Reason.Failed()) {
				t.Fatalf("%v is no fault", err)
			} else if err != nil {
				whole(t, Peer{Version: V5, MaxSize: 40}.AppendDisconnect(nil, fault))
			} else if frame.Type == TypePublish {
				checkForwarding(t, v, frame)
			}
		}
	})
}

// checkForwarding checks that a message reads the same once it has been sent on.
func checkForwarding(t *testing.T, v Version, f Frame) {
	var in, out Publish
	if err := ParsePublish(v, f, &in); err != nil {
		t.Fatal(err)
	}
	d := Delivery{
		Topic: in.Topic, Payload: in.Payload, QoS: in.QoS, Retain: in.Retain, ID: in.ID,
		Properties: string(in.Properties), Headers: in.Headers, Alias: in.Alias, ResponseTopic: in.ResponseTopic, CorrelationData: in.CorrelationData,
	}
	sent, _ := Peer{Version: v, MaxSize: MaxSize}.AppendPublish(nil, &d)
	if err := ParsePublish(v, whole(t, sent), &out); err != nil || !reflect.DeepEqual(in, out) {
		t.Fatalf("%+v is sent on as %+v: %v", in, out, err)
	}
	if _, fits := (Peer{Version: v, MaxSize: len(sent) - 1}).AppendPublish(nil, &d); fits {
		t.Fatalf("a packet of %d bytes is sent to a client that takes fewer", len(sent))
	}
}

func TestLengthsAtTheEdgesOfEachSize(t *testing.T) {
	for length, header := range map[int]string{
		127: "\x7f", 128: "\x80\x01", 16_383: "\xff\x7f", 16_384: "\x80\x80\x01", 2_097_151: "\xff\xff\x7f", 2_097_152: "\x80\x80\x80\x01",
	} {
		sent, _ := Peer{Version: V311, MaxSize: MaxSize}.AppendPublish(nil, &Delivery{Topic: "t", Payload: make([]byte, length-3)})
		if !bytes.HasPrefix(sent[1:], []byte(header)) || len(whole(t, sent).body) != length {
			t.Errorf("a body of %d bytes has the header %x", length, sent[:5])
		}
		for _, short := range []int{0, 1, len(header), len(sent) - 1} {
			if _, size, err := Cut(sent[:short], MaxSize); size <= short || err != nil {
				t.Errorf("%d bytes of %d pass for a frame of %d: %v", short, len(sent), size, err)
			}
		}
	}
}

func TestExpiryNeverGoesBelowZero(t *testing.T) {
	d := Delivery{Topic: "t", Properties: "\x02\x00\x00\x00\x05", Waited: time.Hour}
	if got, _ := (Peer{Version: V5, MaxSize: MaxSize}).AppendPublish(nil, &d); string(got) != "\x30\x09\x00\x01t\x05\x02\x00\x00\x00\x00" {
		t.Errorf("got %q", got)
	}
}

func TestAReasonStringGivesWayToTheClientsMaximum(t *testing.T) {
	refusal := Ack{TypePuback, 1, QuotaExceeded}
	for size, want := range map[int]string{13: "\x40\x0b\x00\x01\x97\x07\x1f\x00\x04full", 12: "\x40\x03\x00\x01\x97"} {
		if got := (Peer{Version: V5, MaxSize: size}).AppendAck(nil, refusal, "full"); string(got) != want {
			t.Errorf("with a maximum of %d: %q", size, got)
		}
	}
}

func TestAPlainPublishIsParsedWithoutAllocating(t *testing.T) {
	f := whole(t, []byte("\x32\x07\x00\x01t\x00\x01\x00x"))
	allocations := testing.AllocsPerRun(10, func() {
		var p Publish
		if err := ParsePublish(V5, f, &p); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
