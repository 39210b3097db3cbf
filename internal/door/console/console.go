// Package console serves the web console: static files, which use the public
// HTTP API and nothing else. They hold no data, so they need no login.
//
// The scripts are plain ES modules, served as they are written:
//
//	js/*.js       the API, the login, routing, live updates, and the frame around a page
//	js/parts/     what several pages show
//	js/pages/     the pages, and the larger pieces of each
//	js/preact/    Preact, as .ci/lint/vendor copies it
//	*.d.ts        types for the checker, which are not served
//
// Elements are described by js/dom.js alone, to which a string is only ever text. The
// content security policy backs that up: it forbids every way to turn text into markup.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed assets
var assets embed.FS

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// mediaTypes does not depend on the system's table, which may call a script plain text.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".txt":  "text/plain; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Owns reports whether a request reads "/" or something under "/console/".
func Owns(r *http.Request) bool {
	_, found := fileName(r)
	return found
}

func fileName(r *http.Request) (name string, found bool) {
	name, found = strings.CutPrefix(r.URL.Path, "/console/")
	if r.URL.Path == "/" {
		name, found = "index.html", true
	}
	return name, found && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

// Serve answers a request for "/" or for a file under "/console/". It reports
// false, having written nothing, for any other.
func Serve(w http.ResponseWriter, r *http.Request) bool {
	name, found := fileName(r)
	if !found {
		return false
	}
	content, err := fs.ReadFile(assets, "assets/"+name)
	if err != nil || mediaTypes[path.Ext(name)] == "" {
		return false
	}
	h := w.Header()
	h.Set("Content-Type", mediaTypes[path.Ext(name)])
	h.Set("Content-Security-Policy", policy)
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "no-cache") // so that an upgrade never mixes old and new scripts
	h.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}
