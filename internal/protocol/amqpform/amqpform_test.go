package amqpform

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
)

func TestATableThatIsNestedTooDeepIsRefused(t *testing.T) {
	var table Table
	for depth := 2; depth <= MaxDepth+1; depth++ {
		table = NewTable(Field{"t", Nested(table)})
		r := Reader{Rest: string(AppendLongString(nil, table))}
		r.Table()
		if r.Done() != (depth <= MaxDepth) {
			t.Fatalf("at depth %d, Done is %t", depth, r.Done())
		}
	}
}

// FuzzProperties holds whatever can be parsed to being written back as it was, and to surviving all else that is done with it.
func FuzzProperties(f *testing.F) {
	p := Properties{Has: Priority | Time, Priority: 3}
	p.SetText(Expiration, "5")
	p.SetHeader(CC, Array(Text("k"), Long(-1), Bool(true), Value{'d', "\x7f\xf8\x00\x00\x00\x00\x00\x00"}, Value{'D', "\x02\x00\x00\x00\x01"}))
	f.Add(string(p.Append(nil)))
	p.Die(Death{Reason: "expired", Queue: "q", Keys: []string{strings.Repeat("k", 300)}})
	f.Add(string(p.Append(nil)))
	f.Fuzz(func(t *testing.T, encoded string) {
		p, ok := ParseProperties(encoded)
		if !ok {
			return
		}
		if again := string(p.Append(nil)); again != encoded {
			t.Fatalf("written back as %q", again)
		}
		for name, v := range p.Headers.All {
			if !json.Valid([]byte(v.Literal())) {
				t.Fatalf("header %q is %q", name, v.Literal())
			}
		}
		p.Describe(new(api.Message))
		p.Die(Death{Reason: "expired", Queue: "q"})
		var cycle []string
		for queue := range p.Headers.Cycle {
			cycle = append(cycle, queue)
		}
		if _, ok := ParseProperties(string(p.Append(nil))); !ok || cycle[0] != "q" || p.Delay() < 0 {
			t.Fatalf("after a death it is %+v", p)
		}
	})
}
