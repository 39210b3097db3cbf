package access

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

func bind(t testing.TB, rule api.Rule, user, client string) *Rights {
	t.Helper()
	role, err := CompileRole("r", api.RoleConfig{Publish: rule, Subscribe: rule})
	if err != nil {
		t.Fatal(err)
	}
	return role.Bind(user, client)
}

func TestAFilterIsJudgedByAllThatItCanMatch(t *testing.T) {
	for _, tc := range []struct {
		decision         api.Decision
		except           string
		syntax           api.Syntax
		allowed, refused string // subscribers, whose filters are joined by commas
	}{
		{api.Deny, "a/b/>", "", "a/b/c a/b/*/d a/b/> a/b/+/#", "a/> a/*/* a/b a/b/# a/b*/c a/b/c,x"},
		{api.Allow, "a/>", "", "b/> a * >,!a/> a*,b/#", "a/b */b > a/# a*/b >,!a/b/>"},
		{api.Deny, "a a/+ a/+/>", "", "a/#", "a*"},
		{api.Deny, "#", "", "> */b", "$SYS/# $*"},
		{api.Allow, "$SYS/#", "", "# */load", "$*/load"},
		{api.Deny, "a/# !a/secret/#", "", "a/b/# a/#,!a/secret/#", "a/# a/s*"},
		{api.Deny, "a/#", api.SyntaxPrefix, "a/* a/b* a", "a* *"},
		{api.Deny, "a/+", api.SyntaxExact, "a/+ a/#", "a/b/c"},
		{api.Deny, "a/#", route.SyntaxGlob, `a/* a/?[bc] \a/b [a]`, "a* ?/b [ab]/c *"},
		{api.Deny, "a/+", route.SyntaxGlob, "a/[^/] a/[a-z]", "a/? a/* a/[+-9]"},
		{api.Allow, "a/#", route.SyntaxGlob, "b* [^a]*", "*z ?"},
		{api.Deny, "", "", "", "a #"},
		{api.Allow, "", "", "# $SYS/#", ""},
	} {
		r := bind(t, api.Rule{Default: tc.decision, Except: strings.Fields(tc.except)}, "", "")
		for want, subscribers := range map[error]string{nil: tc.allowed, api.ErrForbidden: tc.refused} {
			for filters := range strings.FieldsSeq(subscribers) {
				if err := r.Subscribe(strings.Split(filters, ","), tc.syntax); !errors.Is(err, want) {
					t.Errorf("%s except %q, %s filters %q: got %v, want %v", tc.decision, tc.except, tc.syntax, filters, err, want)
				}
			}
		}
	}
}

func TestARefusalNamesTheRuleAndATopic(t *testing.T) {
	err := bind(t, api.Rule{Except: []string{"a/b/>"}}, "", "").Subscribe([]string{"a/>"}, "")
	const want = `the subscribe rule of role "r" (default deny, except ["a/b/>"]) refuses filter "a/>", which can match "a/"`
	if err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestAVariableIsOneLevelOfPlainText(t *testing.T) {
	for _, tc := range []struct{ client, allowed, refused string }{
		{"c", "d/c d/c/x", "d/cc d/$client d/x"},
		{"+", "d/+/x", "d/c/x"},
		{"#", "d/#", "d/c d"},
		{"c*", "d/c*", "d/cc"},
		{"$user", "d/$user", "d/u"},
		{"a/b", "", "d/a/b d/a"},
		{"", "", "d/ d//x d"},
	} {
		r := bind(t, api.Rule{Except: []string{"d/$client/#"}}, "u", tc.client)
		for want, topics := range map[error]string{nil: tc.allowed, api.ErrForbidden: tc.refused} {
			for topic := range strings.FieldsSeq(topics) {
				if !errors.Is(r.Publish(topic), want) || !errors.Is(r.Subscribe([]string{topic}, api.SyntaxExact), want) {
					t.Errorf("client %q, topic %q: want %v", tc.client, topic, want)
				}
			}
		}
		for _, filter := range []string{"d/+/x", "d/#", "d/c*"} {
			if r.Subscribe([]string{filter}, "") == nil {
				t.Errorf("client %q may subscribe to %q", tc.client, filter)
			}
		}
	}
}

func TestNamesMatchByStarsAndVariables(t *testing.T) {
	role, err := CompileRole("r", api.RoleConfig{Queues: []string{"jobs-*", "in:$user", "*.$client.*x"}})
	if err != nil {
		t.Fatal(err)
	}
	for _, tc := range []struct{ user, client, allowed, refused string }{
		{"ana", "c", "jobs- jobs-a/b in:ana a.b.c.xx mqtt:c", "jobs in:anax in:$user a.c.xy mqtt:d mqtt:cc"},
		{"*", "", "in:*", "in:ana in: a..x mqtt:"},
	} {
		for want, names := range map[error]string{nil: tc.allowed, api.ErrForbidden: tc.refused} {
			for name := range strings.FieldsSeq(names) {
				if err := role.Bind(tc.user, tc.client).UseQueue(name); !errors.Is(err, want) {
					t.Errorf("user %q, queue %q: got %v, want %v", tc.user, name, err, want)
				}
			}
		}
	}
}

func TestAMistakenRoleIsRefusedWithItsCause(t *testing.T) {
	for want, config := range map[string]api.RoleConfig{
		"use allow or deny":   {Publish: api.Rule{Default: "permit"}},
		"whole last level":    {Subscribe: api.Rule{Except: []string{"a/#/b"}}},
		"be a whole level":    {Publish: api.Rule{Except: []string{"d/$username/#"}}},
		"only excludes":       {Publish: api.Rule{Except: []string{"!a"}}},
		"unknown filter":      {Publish: api.Rule{Syntax: route.SyntaxGlob}},
		"would limit nothing": {Admin: true, Namespaces: []string{"a"}},
		"an empty name":       {Queues: []string{""}},
		"past the limit":      {Groups: make([]string, maxEntries+1)},
	} {
		if _, err := CompileRole("r", config); !errors.Is(err, api.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnIntricateQuestionIsRefusedRatherThanPondered(t *testing.T) {
	// Each filter fixes another level, so every subset of them is a state to visit.
	var except []string
	for i := range 40 {
		except = append(except, strings.Repeat("+/", i)+"a"+strings.Repeat("/+", 40-i))
	}
	err := bind(t, api.Rule{Except: except}, "", "").Subscribe([]string{strings.Repeat("+/", 40) + "+"}, "")
	if !errors.Is(err, api.ErrForbidden) || !strings.Contains(err.Error(), "too intricate") {
		t.Errorf("got %v", err)
	}
}

func TestTheMostFiltersThatASubscriberMayHaveCanBeJudged(t *testing.T) {
	filters := make([]string, 10_000)
	for i := range filters {
		filters[i] = fmt.Sprintf("devices/sensor-%d/+/reading/#", i)
	}
	if err := bind(t, api.Rule{Except: []string{"devices/#"}}, "", "").Subscribe(filters, ""); err != nil {
		t.Error(err)
	}
}

// smallWorld returns every topic of up to five bytes, of which "x" stands for
// all those that no filter names.
func smallWorld() []string {
	topics := []string{""}
	for i := 0; len(topics[i]) < 5; i++ {
		for _, c := range "ab$x/" {
			topics = append(topics, topics[i]+string(c))
		}
	}
	return topics[1:]
}

func randomSpec(r *rand.Rand, syntaxes ...api.Syntax) (route.Spec, *route.Selector) {
	pieces := map[api.Syntax][]string{
		api.SyntaxAuto:   {"a", "b", "$", "", "*", "+", "a*", "$*", ">", "#"},
		api.SyntaxSMF:    {"a", "b", "$", "", "*", "a*", ">"},
		api.SyntaxMQTT:   {"a", "b", "$", "", "+", "#"},
		api.SyntaxPrefix: {"a", "b", "", "*", "a*"},
		api.SyntaxExact:  {"a", "b", "$", ""},
		route.SyntaxGlob: {"a", "b", "$", "/", "*", "?", "[ab]", "[^a]", "[^/]", `\a`},
	}
	for {
		spec := route.Spec{Syntax: syntaxes[r.IntN(len(syntaxes))], AllowGlob: true}
		for range 1 + r.IntN(3) {
			parts := make([]string, 1+r.IntN(3))
			for i := range parts {
				parts[i] = pieces[spec.Syntax][r.IntN(len(pieces[spec.Syntax]))]
			}
			filter := strings.Join(parts, map[bool]string{false: "/"}[spec.Syntax == route.SyntaxGlob])
			if (spec.Syntax == api.SyntaxAuto || spec.Syntax == api.SyntaxSMF) && r.IntN(5) == 0 {
				filter = "!" + filter
			}
			spec.Filters = append(spec.Filters, filter)
		}
		if selector, err := route.Compile(spec); err == nil {
			return spec, selector
		}
	}
}

// The router is the judge of what matches. A verdict that no topic is refused is
// checked against a whole world of them, and any other by its example.
func TestContainmentAndOverlapAgreeWithBruteForce(t *testing.T) {
	world, r := smallWorld(), rand.New(rand.NewPCG(1, 2))
	syntaxes := []api.Syntax{api.SyntaxAuto, api.SyntaxSMF, api.SyntaxMQTT, api.SyntaxPrefix, api.SyntaxExact}
	verdicts := map[string]int{}
	for range 2000 {
		except, exceptions := randomSpec(r, syntaxes...)
		spec, subscriber := randomSpec(r, append(syntaxes, route.SyntaxGlob)...)
		decision := []api.Decision{api.Deny, api.Allow}[r.IntN(2)]
		rights := bind(t, api.Rule{Default: decision, Except: except.Filters, Syntax: except.Syntax}, "", "")
		allowed := func(topic string) bool { return exceptions.MatchesTopic(topic) != (decision == api.Allow) }
		about := fmt.Sprintf("%s except %s %q, subscriber %s %q", decision, except.Syntax, except.Filters, spec.Syntax, spec.Filters)

		filter, example, err := rights.subscribe.findRefused(spec.Filters, spec.Syntax)
		if err != nil || (filter != "" && (allowed(example) || !subscriber.MatchesTopic(example))) {
			t.Fatalf("%s: refused for %q, %v", about, example, err)
		}
		for _, topic := range world {
			if allowed(topic) != rights.Reads(topic) {
				t.Fatalf("%s: the rule and the router differ on %q", about, topic)
			}
			if filter == "" && !allowed(topic) && subscriber.MatchesTopic(topic) {
				t.Fatalf("%s: accepted, but it matches %q", about, topic)
			}
		}
		verdicts[fmt.Sprint(decision, filter == "")]++
	}
	for verdict, n := range verdicts {
		if len(verdicts) != 4 || n < 30 {
			t.Errorf("%q came up %d times, of %d kinds: the cases are too one-sided", verdict, n, len(verdicts))
		}
	}
}

func BenchmarkPublishCheck(b *testing.B) {
	r := bind(b, api.Rule{Except: []string{"status/+/$user", "alerts/#", "devices/$user/#"}}, "sensor-17", "")
	for b.Loop() {
		if r.Publish("devices/sensor-17/temperature") != nil {
			b.Fatal("refused")
		}
	}
}

func BenchmarkSubscribeCheck(b *testing.B) {
	r := bind(b, api.Rule{Except: []string{"status/+/$user", "alerts/#", "devices/$user/#"}}, "sensor-17", "")
	for b.Loop() {
		if r.Subscribe([]string{"devices/sensor-17/+/#"}, "") != nil {
			b.Fatal("refused")
		}
	}
}
