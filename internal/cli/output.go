package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// format is what -o chooses.
type format string

const (
	formatText format = "text"
	formatJSON format = "json"
	formatRaw  format = "raw"
)

// printsValues annotates the commands that have values for formatRaw to print.
var printsValues = map[string]string{string(formatRaw): "yes"}

// output prints a command's results.
type output struct {
	format format
	stdout io.Writer
}

func addOutputFlag(cmd *cobra.Command) {
	cmd.PersistentFlags().StringP("output", "o", string(formatText), "the `format`: text, json, or raw for messages' values alone")
	// This fails only for a flag that is missing, or added twice.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "raw"}, cobra.ShellCompDirectiveNoFileComp))
}

func newOutput(cmd *cobra.Command, stdout *os.File) (*output, error) {
	formats := oneOf(formatText, formatJSON)
	if cmd.Annotations[string(formatRaw)] != "" {
		formats = oneOf(formatText, formatJSON, formatRaw)
	}
	chosen, err := formats.parse(cmd.Flag("output").Value.String())
	if err != nil {
		return nil, usagef("--output: %w", err)
	}
	return &output{chosen, shield(stdout)}, nil
}

// json prints a document on one line.
func (o *output) json(document any) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	_, err := o.stdout.Write(escapeJSON(line.Bytes()))
	return err
}

// say prints a sentence, or for scripts the document.
func (o *output) say(document any, sentence string, args ...any) error {
	return o.show(document, func(t *table) { t.say(sentence, args...) })
}

// show prints a table, or for scripts the document.
func (o *output) show(document any, fill func(*table)) error {
	if o.format == formatJSON {
		return o.json(document)
	}
	var text bytes.Buffer
	t := table{tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)}
	fill(&t)
	if err := t.columns.Flush(); err != nil {
		return err
	}
	_, err := text.WriteTo(o.stdout)
	return err
}

// message prints one message of a stream, with one write.
func (o *output) message(r jsonform.Record) (err error) {
	switch o.format {
	case formatJSON:
		err = o.json(r)
	case formatRaw:
		_, err = o.stdout.Write(append(r.ValueBytes(), '\n'))
	default:
		_, err = fmt.Fprintln(o.stdout, escape(messageLine(r)))
	}
	return err
}

// value prints bytes exactly, but leaves a terminal's prompt on a line of its own.
func (o *output) value(value []byte) error {
	if _, terminal := o.stdout.(*shielded); terminal && !bytes.HasSuffix(value, []byte("\n")) {
		value = append(value, '\n')
	}
	_, err := o.stdout.Write(value)
	return err
}

// messageLine is "orders/eu [2@17] key=k region:eu  the value".
func messageLine(r jsonform.Record) string {
	line := r.Topic
	if r.Partition != nil && r.Offset != nil {
		line += fmt.Sprintf(" [%d@%d]", *r.Partition, *r.Offset)
	}
	if key := r.KeyBytes(); key != nil {
		line += " key=" + string(key)
	}
	for _, header := range r.Headers {
		line += " " + header.Key + ":" + header.Value
	}
	return line + "  " + valueText(r.Value)
}

// valueText is for people to read.
func valueText(v jsonform.Value) string {
	if v.ValueBytes() == nil {
		return "(null)"
	}
	return string(v.ValueBytes())
}

// table lines up rows. An empty row starts new columns.
type table struct{ columns *tabwriter.Writer }

// say adds a row that is one sentence.
func (t *table) say(sentence string, args ...any) { t.row(fmt.Sprintf(sentence, args...)) }

func (t *table) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = escape(fmt.Sprint(cell))
		if texts[i] == "" {
			texts[i] = "-"
		}
	}
	fmt.Fprintln(t.columns, strings.Join(texts, "\t"))
}

// roughSize is a size to three digits or so.
func roughSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size >= 1024 {
			size, unit = size/1024, larger
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + unit
}

// roughAge is a duration to the second, or "" for none.
func roughAge(age jsonform.Duration) string {
	if age == 0 {
		return ""
	}
	return jsonform.Duration(time.Duration(age).Round(time.Second)).String()
}

// valueOr words a setting, with a word of its own for one that is absent or off.
func valueOr[T comparable](setting *T, off string) string {
	var zero T
	if setting == nil || *setting == zero {
		return off
	}
	return fmt.Sprint(*setting)
}

// clip shortens text for a table.
func clip(text string) string {
	const width = 60
	if start := fmt.Sprintf("%.*s", width, text); len(start) < len(text) {
		return start + "…"
	}
	return text
}

// progress shows on a terminal how many bytes, or messages, of a long job are done.
type progress struct {
	doing      string
	inMessages bool
	bar        *progressbar.ProgressBar // nil until there is something to show
}

// A bar that cannot be drawn is no reason to stop the job, so its errors are dropped.
func (p *progress) show(done, total int64) {
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
			progressbar.OptionSetDescription(p.doing), progressbar.OptionShowBytes(!p.inMessages), progressbar.OptionUseIECUnits(true),
			progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond),
			progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done)
}

func (p *progress) clear() {
	if p.bar != nil && isTerminal(os.Stderr) {
		_ = p.bar.Finish()
	}
}
