package admin

import (
	"encoding/json"
	"strings"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/protocol/wire"
)

// Over RESP, whatever has a type there travels as that, and all else as JSON:
//
//	Nothing    no argument; the reply OK
//	string     an argument of one word
//	[]string   an array
//	int64      an integer
//	Counted    an integer, unless it has a progress

// RESPRequest is a call on its way to the RESP door, whose reply is a Value.
type RESPRequest[Value any] struct {
	Spec
	// Words follow the command's name and any namespace.
	Words []string
	// Document, unless nil, is the shape to send after them.
	Document any
	// Read takes a reply that is not an error.
	Read func(wire.Reply) (Value, error)
}

// RESP returns the request that makes the call.
func (c *Call[In, Out, Arg, Value]) RESP(arg Arg, names ...string) RESPRequest[Value] {
	request := RESPRequest[Value]{Spec: c.Spec, Words: names, Read: readReply[Out, Value]}
	switch word := any(arg).(type) {
	case Nothing:
	case string:
		request.Words = append(request.Words, word)
	default:
		request.Document = jsonform.From[In](arg)
	}
	return request
}

// Name returns the first word of the call's command.
func (s Spec) Name() string {
	name, _, _ := strings.Cut(s.Command, " ")
	return name
}

// Words counts the most words that can follow the command's name and any namespace.
func (s Spec) Words() int {
	if s.Is(Global) {
		return strings.Count(s.Command, " ")
	}
	return strings.Count(s.Command, " ") - 1
}

// AnswerRESP runs the call on as many words as [Spec.Words] counts, of which those
// that were left out are empty. It either writes one reply or returns an error.
func (c *Call[In, Out, Arg, Value]) AnswerRESP(r *Request, words [][]byte, w *wire.Writer) error {
	arg, names, err := cutArgument[In, Arg](words)
	if err != nil {
		return err
	}
	for _, name := range names {
		r.Names = append(r.Names, string(name))
	}
	value, err := c.run(r, arg)
	if err != nil {
		return err
	}
	return writeReply[Out](w, value)
}

func cutArgument[In, Arg any](words [][]byte) (arg Arg, names [][]byte, err error) {
	last := len(words) - 1
	switch word := any(&arg).(type) {
	case *Nothing:
		return arg, words, nil
	case *string:
		*word = string(words[last])
		return arg, words[:last], nil
	}
	var in In
	if err := jsonform.Decode(words[last], &in); err != nil {
		return arg, nil, err
	}
	arg, err = jsonform.API[Arg](in)
	return arg, words[:last], err
}

func writeReply[Out, Value any](w *wire.Writer, value Value) error {
	if counted, ok := any(value).(Counted); ok && counted.Progress == nil {
		return writeReply[Out](w, counted.Count)
	}
	switch plain := any(value).(type) {
	case Nothing:
		w.Status("OK")
	case []string:
		w.Strings(plain...)
	case int64:
		w.Int(plain)
	default:
		text, err := json.Marshal(jsonform.From[Out](value))
		if err != nil {
			return err
		}
		w.Bulk(text)
	}
	return nil
}

func readReply[Out, Value any](reply wire.Reply) (value Value, err error) {
	if counted, ok := any(&value).(*Counted); ok && len(reply.Bytes) == 0 {
		counted.Count = reply.Int
		return value, nil
	}
	switch plain := any(&value).(type) {
	case *Nothing:
	case *[]string:
		for _, item := range reply.Items {
			*plain = append(*plain, string(item.Bytes))
		}
	case *int64:
		*plain = reply.Int
	default:
		var out Out
		if err := json.Unmarshal(reply.Bytes, &out); err != nil {
			return value, err
		}
		return jsonform.API[Value](out)
	}
	return value, nil
}
