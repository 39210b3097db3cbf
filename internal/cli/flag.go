package cli

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/protocol/jsonform"
)

// kind is a kind of flag value: its name in the help, and how to read it.
type kind[T any] struct {
	name    string
	parse   func(string) (T, error)
	choices []string
}

var (
	aText     = kind[string]{name: "text", parse: func(text string) (string, error) { return text, checkText(text) }}
	aHeader   = kind[string]{name: "key:value", parse: parseHeader}
	aPositive = kind[int]{name: "n", parse: parsePositive}
	aKey      = kind[jsonform.Key]{name: "text", parse: func(text string) (jsonform.Key, error) { return jsonform.FromKey([]byte(text)), nil }}
	aNumber   = kind[int]{name: "n", parse: parseNumber[int]}
	aCount    = kind[int64]{name: "n", parse: parseNumber[int64]}
	aDuration = kind[jsonform.Duration]{name: "duration", parse: jsonform.ParseDuration}
	aSize     = kind[jsonform.Size]{name: "size", parse: jsonform.ParseSize}
	aMoment   = kind[jsonform.Moment]{name: "time", parse: jsonform.ParseMoment}
	anOffset  = kind[jsonform.Offset]{name: "offset", parse: jsonform.ParseOffset}
	aTime     = kind[time.Time]{name: "time", parse: parseTime}
	aSyntax   = oneOf(api.SyntaxAuto, api.SyntaxSMF, api.SyntaxMQTT, api.SyntaxPrefix, api.SyntaxExact)
	aState    = oneOf(api.StateScheduled, api.StatePending, api.StateActive, api.StateDelayed, api.StateFailed, api.StateCompleted)
)

func oneOf[T ~string](values ...T) kind[T] {
	choices := make([]string, len(values))
	for i, value := range values {
		choices[i] = string(value)
	}
	return kind[T]{name: "word", choices: choices, parse: func(text string) (T, error) {
		text = strings.ToLower(text)
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("%.64q is not a choice: write %s", text, alternatives(choices))
		}
		return T(text), nil
	}}
}

func alternatives(words []string) string {
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

func parseNumber[N int | int64](text string) (N, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || int64(N(n)) != n {
		return 0, fmt.Errorf("%.64q is not a count: write a whole number, from 0", text)
	}
	return N(n), nil
}

func parsePositive(text string) (int, error) {
	n, err := parseNumber[int](text)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%.64q will not do: write a whole number, from 1", text)
	}
	return n, nil
}

// parseHeader reads "key: value", as people write it for curl, as "key:value".
func parseHeader(text string) (string, error) {
	_, err := jsonform.ParseHeaders([]string{text})
	key, value, _ := strings.Cut(text, ":")
	return key + ":" + strings.TrimLeft(value, " "), cmp.Or(err, checkText(text))
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339Nano, text)
	if err != nil {
		return t, fmt.Errorf(`%.64q is not a time: write one such as "2026-01-31T08:00:00Z"`, text)
	}
	return t, nil
}

// flag adds a flag that sets a variable. The name may end in ",x", for -x.
func (k kind[T]) flag(cmd *cobra.Command, to *T, name, usage string) {
	k.add(cmd, name, usage, func(value T) { *to = value })
}

// setting adds a flag whose variable stays nil unless it is given, so that the
// broker's default applies, or an alter leaves the setting alone.
func (k kind[T]) setting(cmd *cobra.Command, to **T, name, usage string) {
	k.add(cmd, name, usage, func(value T) { *to = &value })
}

// list adds a flag that may be given many times.
func (k kind[T]) list(cmd *cobra.Command, to *[]T, name, usage string) {
	k.add(cmd, name, usage+" (repeatable)", func(value T) { *to = append(*to, value) })
}

func (k kind[T]) add(cmd *cobra.Command, name, usage string, store func(T)) {
	name, short, _ := strings.Cut(name, ",")
	if k.choices != nil {
		usage = alternatives(k.choices) + ": " + usage
	}
	cmd.Flags().VarP(flagValue[T]{k, store}, name, short, usage)
	// This fails only for a flag that is missing, or added twice.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(k.choices, cobra.ShellCompDirectiveNoFileComp))
}

type flagValue[T any] struct {
	kind  kind[T]
	store func(T)
}

func (v flagValue[T]) Set(text string) error {
	value, err := v.kind.parse(text)
	if err == nil {
		v.store(value)
	}
	return err
}

func (v flagValue[T]) Type() string { return v.kind.name }

// String would be the default in the help, which each usage words for itself.
func (flagValue[T]) String() string { return "" }

// isZero reports whether no flag has set any of the settings.
func isZero[T any](settings T) bool { return reflect.ValueOf(settings).IsZero() }
