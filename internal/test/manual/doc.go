// Package manual checks the links of the Markdown pages. It holds only tests.
//
// With -root, they check the manual that a release has unpacked there:
//
//	go test ./internal/test/manual -root /usr/share/doc/fanlog
package manual
