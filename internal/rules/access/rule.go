package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/route"
)

// rule is a compiled [api.Rule]. A topic is an exception if it matches one of
// the filters and none of the exclusions.
type rule struct {
	allow               bool // by default
	filters, exclusions []route.Shape
}

// compileRule also fills in the defaults of c.
func compileRule(c *api.Rule) (rule, error) {
	c.Default, c.Syntax = cmp.Or(c.Default, api.Deny), cmp.Or(c.Syntax, api.SyntaxAuto)
	r := rule{allow: c.Default == api.Allow}
	if !r.allow && c.Default != api.Deny {
		return r, fmt.Errorf("default cannot be %.64q: use allow or deny", c.Default)
	}
	if len(c.Except) > maxEntries {
		return r, fmt.Errorf("except lists %d filters, past the limit of %d: cover several with a wildcard or %s", len(c.Except), maxEntries, userVariable)
	}
	if _, err := route.Compile(route.Spec{Filters: c.Except, Syntax: c.Syntax}); err != nil {
		return r, err
	}
	for _, text := range c.Except {
		shape, err := route.ShapeOf(text, c.Syntax)
		if err != nil {
			return r, err
		}
		if slices.ContainsFunc(shape.Levels, hasStrayVariable) {
			return r, fmt.Errorf(`filter %.256q: %s and %s must each be a whole level, as in "devices/%[2]s/#"`, text, userVariable, clientVariable)
		}
		if shape.Excludes {
			r.exclusions = append(r.exclusions, shape)
		} else {
			r.filters = append(r.filters, shape)
		}
	}
	return r, nil
}

func isWildcard(l route.Level) bool { return l.Kind != route.LevelIs }

func isVariable(l route.Level) bool {
	return l.Kind == route.LevelIs && (l.Text == userVariable || l.Text == clientVariable)
}

func hasStrayVariable(l route.Level) bool {
	return !isVariable(l) && (strings.Contains(l.Text, userVariable) || strings.Contains(l.Text, clientVariable))
}

func (r rule) bind(who values) rule {
	return rule{r.allow, bindShapes(r.filters, who), bindShapes(r.exclusions, who)}
}

// bindShapes leaves out the filters that would need a value which is not one level.
func bindShapes(shapes []route.Shape, who values) (bound []route.Shape) {
	for _, shape := range shapes {
		usable := true
		if slices.ContainsFunc(shape.Levels, isVariable) {
			shape.Levels = slices.Clone(shape.Levels)
			for i, level := range shape.Levels {
				if isVariable(level) {
					value, _, _ := who.cut(level.Text)
					shape.Levels[i].Text, usable = value, usable && value != "" && !strings.Contains(value, "/")
				}
			}
		}
		if usable {
			bound = append(bound, shape)
		}
	}
	return bound
}

func (r *rule) allows(topic string) bool {
	return r.allow != (matchesAny(r.filters, topic) && !matchesAny(r.exclusions, topic))
}

func matchesAny(shapes []route.Shape, topic string) bool {
	for i := range shapes {
		if matches(&shapes[i], topic) {
			return true
		}
	}
	return false
}

func matches(shape *route.Shape, topic string) bool {
	if shape.SkipsReserved && strings.HasPrefix(topic, "$") {
		return false
	}
	for i, level := range shape.Levels {
		if level.Kind == route.RestOrNone {
			return i == 0 || topic == "" || topic[0] == '/'
		}
		if i > 0 {
			if topic == "" || topic[0] != '/' {
				return false
			}
			topic = topic[1:]
		}
		var ok bool
		topic, ok = strings.CutPrefix(topic, level.Text)
		if !ok || level.Kind == route.RestStarts {
			return ok
		}
		for level.Kind == route.LevelStarts && topic != "" && topic[0] != '/' {
			topic = topic[1:]
		}
	}
	return topic == ""
}

// findRefused returns the first of some filters that can match a topic which
// the rule refuses and their exclusions let through, and one such topic.
func (r *rule) findRefused(filters []string, syntax api.Syntax) (filter, example string, err error) {
	s := newSearch(r, api.Deny)
	var wanted []string
	for _, text := range filters {
		if syntax == route.SyntaxGlob {
			wanted = filters
			break
		}
		switch shape, err := route.ShapeOf(text, syntax); {
		case err != nil:
			return "", "", err
		case shape.Excludes:
			s.add(shape, unwanted)
		case !slices.ContainsFunc(shape.Levels, isWildcard) && r.allows(text):
		default:
			wanted = append(wanted, text)
		}
	}
	for _, text := range wanted {
		if example, found, err := s.find(fromFilter(text, syntax)); found || err != nil {
			return text, example, err
		}
	}
	return "", "", nil
}
