package wire

import (
	"bytes"
	"strconv"
)

// Kind is the type of a reply, named by the byte that starts it.
type Kind byte

// The kinds of reply that the door writes. The last three are RESP3's.
const (
	KindStatus Kind = '+'
	KindError  Kind = '-'
	KindInt    Kind = ':'
	KindBulk   Kind = '$'
	KindArray  Kind = '*'
	KindNull   Kind = '_'
	KindMap    Kind = '%'
	KindPush   Kind = '>'
)

const maxDepth = 16

// Reply is one answer. It owns its bytes, unless they are in a room that was lent.
type Reply struct {
	Kind  Kind
	Int   int64
	Bytes []byte  // of a status, an error or a bulk string
	Items []Reply // of an array or a push; of a map, keys and values in turn
}

// Err returns the error that the reply is, or nil.
func (r Reply) Err() error {
	if r.Kind != KindError {
		return nil
	}
	return parseError(r.Bytes)
}

// Field returns what a map, in RESP3's form or RESP2's, has under a key. If
// that is nothing, the result has no Kind.
func (r Reply) Field(key string) Reply {
	for i := 0; i+1 < len(r.Items); i += 2 {
		if string(r.Items[i].Bytes) == key {
			return r.Items[i+1]
		}
	}
	return Reply{}
}

// ReadReply returns the next reply. The error is the stream's: for a refusal,
// see [Reply.Err].
func (r *Reader) ReadReply() (Reply, error) {
	if _, err := r.beginFrame(); err != nil {
		return Reply{}, err
	}
	return r.readValue(0)
}

// ReadReplyIn is ReadReply without its copy: the stream is read straight into
// room, which grows as it must and which the reply's bulk strings point into.
func (r *Reader) ReadReplyIn(room *[]byte) (Reply, error) {
	if r.next < r.end {
		return r.ReadReply()
	}
	if cap(*room) < firstBuffer {
		*room = make([]byte, firstBuffer)
	}
	lent := Reader{src: r.src, maxFrame: r.maxFrame, buf: (*room)[:cap(*room)], lent: true}
	reply, err := lent.readValue(0)
	*room = lent.buf
	r.buf = append(r.buf[:0], lent.buf[lent.next:lent.end]...) // what came after the reply
	r.start, r.next, r.end, r.buf = 0, 0, len(r.buf), r.buf[:cap(r.buf)]
	return reply, err
}

func (r *Reader) readValue(depth int) (Reply, error) {
	kind, text, err := r.header(r.maxFrame)
	if err != nil {
		return Reply{}, err
	}
	reply := Reply{Kind: Kind(kind)}
	switch reply.Kind {
	case KindNull:
	case KindStatus, KindError:
		reply.Bytes = bytes.Clone(text)
	case KindInt:
		reply.Int, err = strconv.ParseInt(string(text), 10, 64)
		if err != nil {
			err = malformed("%.32q is not an integer", text)
		}
	case KindBulk, KindArray, KindMap, KindPush:
		if string(text) == "-1" {
			return Reply{Kind: KindNull}, nil
		}
		err = r.readBody(&reply, text, depth)
	default:
		err = malformed("%q starts no reply", kind)
	}
	return reply, err
}

func (r *Reader) readBody(reply *Reply, header []byte, depth int) error {
	n, err := parseLength(header)
	if err != nil {
		return err
	}
	if reply.Kind == KindBulk {
		s, err := r.bulk(n)
		reply.Bytes = r.bytesOf(s)
		if !r.lent {
			reply.Bytes = bytes.Clone(reply.Bytes)
		}
		return err
	}
	if depth == maxDepth {
		return malformed("a reply is nested more than %d deep", maxDepth)
	}
	if reply.Kind == KindMap {
		n *= 2
	}
	for range n {
		item, err := r.readValue(depth + 1)
		if err != nil {
			return err
		}
		reply.Items = append(reply.Items, item)
	}
	return nil
}
