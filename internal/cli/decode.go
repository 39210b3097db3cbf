package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/admin"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// addDecodeFlags gives --decode to each command under cmd that prints messages.
func addDecodeFlags(cmd *cobra.Command) {
	if cmd.Annotations[string(formatRaw)] != "" {
		cmd.Flags().Bool("decode", false, "show as JSON the keys and values that start with a schema's id, as Kafka's serializers write them")
	}
	for _, sub := range cmd.Commands() {
		addDecodeFlags(sub)
	}
}

// decoder turns what a serializer has written into JSON, with the schemas of the broker's registry.
type decoder struct {
	s *session
	// known has nil for an id that cannot be used.
	known map[int]registry.Compiled
}

// maxKnown bounds the ids that are remembered, since any bytes may look like one.
const maxKnown = 1024

// message prints one of a stream, decoded if that is asked for.
func (s *session) message(r jsonform.Record) error { return s.output.message(s.decoded(r)) }

func (s *session) decoded(r jsonform.Record) jsonform.Record {
	if s.decoder != nil {
		r.Key, r.Value = jsonform.FromKey(s.decoder.decode(r.KeyBytes())), jsonform.FromValue(s.decoder.decode(r.ValueBytes()))
	}
	return r
}

// decode leaves as they are the bytes that it cannot read, and says why.
func (d *decoder) decode(data []byte) []byte {
	id, rest, prefixed := registry.CutPrefix(data)
	if !prefixed {
		return data
	}
	compiled, known := d.known[id]
	if !known {
		var err error
		compiled, err = d.fetch(id)
		if err != nil {
			compiled = nil
			d.warn(id, err)
		}
		if len(d.known) >= maxKnown {
			clear(d.known)
		}
		d.known[id] = compiled
	}
	if compiled == nil {
		return data
	}
	decoded, err := compiled.Decode(rest)
	if err != nil {
		d.warn(id, err)
		return data
	}
	return decoded
}

func (d *decoder) warn(id int, err error) {
	fmt.Fprintf(os.Stderr, "fanlog: cannot decode with schema %d: %s\n", id, escape(err.Error()))
}

func (d *decoder) fetch(id int) (registry.Compiled, error) {
	root, err := call(d.s, admin.ShowSchema.HTTP(none, strconv.Itoa(id)))
	if err != nil {
		return nil, err
	}
	var dependencies []schema.Dependency
	met := map[jsonform.SchemaReference]bool{}
	var gather func(jsonform.Schema) error
	gather = func(s jsonform.Schema) error {
		for _, ref := range s.References {
			if met[ref] {
				continue
			}
			met[ref] = true
			used, err := call(d.s, admin.ShowVersion.HTTP(none, ref.Subject, strconv.Itoa(ref.Version)))
			if err := cmp.Or(err, gather(used)); err != nil {
				return err
			}
			dependencies = append(dependencies, schema.Dependency{Name: ref.Name, Text: used.Schema})
		}
		return nil
	}
	if err := gather(root); err != nil {
		return nil, err
	}
	return registry.Compile(cmp.Or(root.SchemaType, api.SchemaJSON), root.Schema, dependencies)
}
