package schema

import (
	"errors"
	"path"
	"strings"
)

// Dependency is a schema that another refers to, by the name that it has there.
type Dependency struct{ Name, Text string }

// dependencies stands in for the library's default loader, which reads files.
type dependencies struct {
	documents map[string]any // by name
	// loaded has those that are used, by the URL that the library has made of a $ref.
	loaded map[string]any
}

// Load takes a name for a URL if it is that, or else its longest end.
func (d dependencies) Load(url string) (any, error) {
	for rest, more := url, true; more; _, rest, more = strings.Cut(rest, "/") {
		if document, ok := d.documents[rest]; ok {
			if len(d.loaded) >= 2*len(d.documents) { // a relative $ref to itself can make new URLs without end
				break
			}
			d.loaded[url] = document
			return document, nil
		}
	}
	return nil, errors.ErrUnsupported
}

// tidyName takes from a name what resolving it against a URL would.
func tidyName(name string) string {
	name, _, _ = strings.Cut(name, "#")
	if strings.Contains(name, "://") {
		return name
	}
	return strings.TrimPrefix(path.Clean("/"+name), "/")
}
