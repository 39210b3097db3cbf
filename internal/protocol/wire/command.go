package wire

import "github.com/fanlog/fanlog/api"

// MaxArguments is the most words in a command.
const MaxArguments = 1 << 17

// ReadCommand returns the words of the next command, of which there is at least
// one. They are valid until the next call.
//
//	*2\r\n$4\r\nECHO\r\n$2\r\nhi\r\n    an array of bulk strings, or
//	ECHO "hi"\r\n                       inline, as typed into a terminal
func (r *Reader) ReadCommand() ([][]byte, error) {
	for {
		clear(r.args) // so that they pin no buffer that has been replaced
		r.args = r.args[:0]
		first, err := r.beginFrame()
		if err != nil {
			return nil, err
		}
		if first == '*' {
			err = r.readArguments()
		} else {
			err = r.readInline(first)
		}
		if err != nil {
			return nil, err
		}
		if len(r.args) > 0 {
			return r.args, nil
		}
	}
}

func (r *Reader) readArguments() error {
	count, err := r.lengthOf('*')
	if err != nil {
		return err
	}
	if count > MaxArguments {
		return api.ErrTooLarge.Withf("the command has %d arguments, and the limit is %d: send less in one call", count, MaxArguments)
	}
	r.spans = r.spans[:0]
	for range count {
		length, err := r.lengthOf('$')
		if err != nil {
			return err
		}
		s, err := r.bulk(length)
		if err != nil {
			return err
		}
		r.spans = append(r.spans, s)
	}
	for _, s := range r.spans {
		r.args = append(r.args, r.bytesOf(s))
	}
	return nil
}

func (r *Reader) lengthOf(want byte) (int64, error) {
	kind, text, err := r.header(maxNumberLine)
	if err != nil {
		return 0, err
	}
	if kind != want {
		return 0, malformed("expected %q, got %q: a command is an array of bulk strings", want, kind)
	}
	return parseLength(text)
}
