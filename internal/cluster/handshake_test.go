package cluster

import (
	"bytes"
	"reflect"
	"testing"
)

func FuzzHandshake(f *testing.F) {
	var sound bytes.Buffer
	if err := (handshake{Node: "a", Cluster: "x", Purpose: toForward, Forwarded: &Forwarded{Door: "resp"}}).write(&sound); err != nil {
		f.Fatal(err)
	}
	f.Add(append(sound.Bytes(), "PING\r\n"...))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		h, err := readHandshake(r)
		if err != nil {
			return
		}
		if length := int(data[len(handshakeMagic)])<<8 | int(data[len(handshakeMagic)+1]); len(data)-r.Len() != len(handshakeMagic)+2+length {
			t.Fatalf("it has read %d bytes for a handshake of %d", len(data)-r.Len(), length)
		}
		var again bytes.Buffer
		if len(h.Peers) == 0 {
			h.Peers = nil
		}
		if h.write(&again) != nil {
			return // escapes have made it too long
		}
		if back, err := readHandshake(&again); err != nil || !reflect.DeepEqual(back, h) {
			t.Fatalf("%+v reads back as %+v, %v", h, back, err)
		}
	})
}
