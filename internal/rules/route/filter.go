package route

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
)

// SyntaxGlob has the patterns of Redis's PSUBSCRIBE. It needs [Spec.AllowGlob].
const SyntaxGlob api.Syntax = "glob"

// syntax is an [api.Syntax] in one byte.
type syntax uint8

const (
	auto syntax = iota
	smf
	mqtt
	prefix
	exact
	glob
)

var syntaxNames = []api.Syntax{auto: api.SyntaxAuto, smf: api.SyntaxSMF, mqtt: api.SyntaxMQTT, prefix: api.SyntaxPrefix, exact: api.SyntaxExact, glob: SyntaxGlob}

func parseSyntax(name api.Syntax, allowGlob bool) (syntax, error) {
	if s := slices.Index(syntaxNames, cmp.Or(name, api.SyntaxAuto)); s >= 0 && (allowGlob || name != SyntaxGlob) {
		return syntax(s), nil
	}
	return 0, api.ErrInvalid.Withf("unknown filter syntax %s: use auto, smf, mqtt, prefix or exact", quote(string(name)))
}

// wildcards returns the characters that can be special in the syntax.
func (s syntax) wildcards() string {
	return [...]string{auto: "*>+#", smf: "*>", mqtt: "+#", prefix: "*", exact: "", glob: `*?[\`}[s]
}

// A filter is matched straight from its text, which is its smallest form.
type filter struct {
	text   string
	syntax syntax
}

// A step is a piece of a filter, and an edge of the trie.
type step struct {
	kind  stepKind
	label string
}

// stepKind is a single bit, so that a set of kinds is a stepKind too.
type stepKind uint8

const (
	wholeTopic  stepKind = 1 << iota // the topic is the label
	topicPrefix                      // the topic starts with the label
	wholeLevel                       // the level is the label
	levelPrefix                      // text*
	anyLevel                         // * or +
	oneOrMore                        // >
	zeroOrMore                       // #
)

func parseFilter(text string, s syntax) (f filter, excludes bool, err error) {
	if err := checkText("filter", text); err != nil {
		return f, false, err
	}
	f = filter{text, s}
	if s == auto || s == smf {
		f.text, excludes = strings.CutPrefix(text, "!")
	}
	if f.text == "" {
		return f, false, api.ErrInvalid.Withf(`filter "!" excludes nothing: write a pattern after it, as in "!orders/test/>"`)
	}
	if c := f.misplacedWildcard(); c != 0 {
		if err := s.checkPrefix(text); err != nil { // which says more
			return f, false, err
		}
		return f, false, api.ErrInvalid.Withf(`filter %s: %s; to match "%c" as text, use syntax exact`, quote(text), wildcardUse[c], c)
	}
	return f, excludes, nil
}

var wildcardUse = map[byte]string{
	'*': `"*" must be a whole level or end one, as in "a/*/c" or "a/b*"`,
	'+': `"+" must be a whole level, as in "a/+/c"`,
	'>': `">" must be the whole last level, as in "a/>"`,
	'#': `"#" must be the whole last level, as in "a/#"`,
}

// misplacedWildcard returns a wildcard character that stands where it is not
// one, in the syntaxes that refuse that, or 0.
func (f filter) misplacedWildcard() byte {
	if f.syntax != auto && f.syntax != mqtt {
		return 0
	}
	for path := f.text; ; {
		step, rest := f.syntax.cutStep(path)
		if i := strings.IndexAny(step.label, f.syntax.wildcards()); i >= 0 {
			return step.label[i]
		}
		if rest == "" {
			return 0
		}
		path = rest[1:]
	}
}

// firstStep returns the step that a filter starts with, and its other levels
// as [cutLevel] does. For a glob the step is necessary but not sufficient.
func (f filter) firstStep() (first step, rest string) {
	wildcard := strings.IndexAny(f.text, f.syntax.wildcards())
	switch {
	case wildcard < 0, f.syntax == prefix && !strings.HasSuffix(f.text, "*"):
		return step{wholeTopic, f.text}, ""
	case f.syntax == prefix:
		return step{topicPrefix, f.text[:len(f.text)-1]}, ""
	case f.syntax == glob:
		return step{topicPrefix, f.text[:wildcard]}, ""
	}
	return f.syntax.cutStep(f.text)
}

// cutStep reads the first level of a path in auto, smf or mqtt.
func (s syntax) cutStep(path string) (first step, rest string) {
	level, rest := cutLevel(path)
	switch last := rest == ""; {
	case s != mqtt && level == "*", s != smf && level == "+":
		return step{kind: anyLevel}, rest
	case s != mqtt && level == ">" && last:
		return step{kind: oneOrMore}, rest
	case s != smf && level == "#" && last:
		return step{kind: zeroOrMore}, rest
	case s != mqtt && strings.HasSuffix(level, "*"):
		return step{levelPrefix, level[:len(level)-1]}, rest
	}
	return step{wholeLevel, level}, rest
}

func (f filter) matches(topic string) bool {
	switch f.syntax {
	case glob:
		return matchGlob(f.text, topic)
	case prefix:
		if start, ok := strings.CutSuffix(f.text, "*"); ok {
			return strings.HasPrefix(topic, start)
		}
		return topic == f.text
	case exact:
		return topic == f.text
	}
	first, tail := f.syntax.cutStep(f.text)
	if first.kind&(anyLevel|oneOrMore|zeroOrMore) != 0 && reserved(topic) {
		return false
	}
	if first.kind&(oneOrMore|zeroOrMore) != 0 {
		return true
	}
	level, rest := cutLevel(topic)
	return first.accepts(level) && f.syntax.matchTail(tail, rest)
}

// matchTail matches what [cutLevel] has left of a filter and of a topic.
func (s syntax) matchTail(tail, rest string) bool {
	for tail != "" {
		var next step
		var level string
		next, tail = s.cutStep(tail[1:])
		switch {
		case next.kind == zeroOrMore:
			return true
		case rest == "":
			return false
		case next.kind == oneOrMore:
			return true
		}
		level, rest = cutLevel(rest[1:])
		if !next.accepts(level) {
			return false
		}
	}
	return rest == ""
}

// accepts matches one level with a step that stands for one level.
func (s step) accepts(level string) bool {
	if s.kind == wholeLevel {
		return level == s.label
	}
	return strings.HasPrefix(level, s.label)
}

// MatchesMQTT reports whether a valid filter in MQTT's syntax matches a topic.
func MatchesMQTT(text, topic string) bool { return filter{text, mqtt}.matches(topic) }

const (
	noShares   = `asks for a shared subscription: make a queue with the rest of the filter, and let each consumer pull from it (MQTT clients can subscribe to "$share/GROUP/FILTER")`
	noExport   = "keeps a subscription from other brokers, and there are none: leave it out"
	noQueues   = "names a queue: pull from that queue instead"
	noMessages = "is for a Solace broker's own messages, which fanlog does not publish: read its log, status or metrics instead"
)

// reservedPrefixes are the levels that mean something else than a topic at the start
// of another broker's filters. Taken as text, they would match nothing.
var reservedPrefixes = []struct{ levels, meaning string }{
	{"#share", noShares}, {"$share", noShares}, {"$queue", noShares},
	{"#noexport", noExport}, {"$noexport", noExport},
	{"#P2P/QUE", noQueues}, {"#P2P/QTMP", noQueues},
	{"#LOG", noMessages}, {"#MCAST", noMessages}, {"#SEMP", noMessages}, {"#SYS", noMessages},
}

// CheckPrefixes refuses filters that start with a reserved prefix, in the syntaxes that
// have levels. It is for new filters, and no part of [Compile], so that stored ones load.
func CheckPrefixes(name api.Syntax, filters ...string) error {
	s, err := parseSyntax(name, true)
	for i := 0; err == nil && i < len(filters); i++ {
		err = s.checkPrefix(filters[i])
	}
	return err
}

func (s syntax) checkPrefix(text string) error {
	if s != auto && s != smf && s != mqtt {
		return nil
	}
	path := text
	if s != mqtt {
		path = strings.TrimPrefix(text, "!")
	}
	for _, p := range reservedPrefixes {
		if rest, ok := strings.CutPrefix(path, p.levels); ok && strings.HasPrefix(rest, "/") {
			return api.ErrInvalid.Withf(`filter %s: the prefix "%s/" %s; to match it as text, use syntax exact or prefix`, quote(text), p.levels, p.meaning)
		}
	}
	return nil
}
