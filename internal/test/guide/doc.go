// Package guide follows the README and each page of docs/guide from top to bottom, as a
// reader would, in a folder of its own. What a fenced block means depends on its first line:
//
//	sh             Each line is a command, which must succeed.
//	console        Each line after "$ " is a command, which must print the lines below it.
//	               "…" stands for one word, and the width of a gap does not count. At a line "^C"
//	               the command is interrupted. It must fail if it prints "fanlog: ", and else succeed.
//	LANGUAGE FILE  A file for the reader to save. Under examples/, it is a quotation from that file.
//	go             The README's statements, which are given a main function and run.
//
// "fanlog serve" stays running, until the text says "stop the broker with Ctrl-C" or the page ends.
//
// Three things differ from a reader's run. The broker takes free ports, which replace the default
// port numbers in commands and examples. The program is built once, and replaces "go run ./cmd/fanlog".
// And "go mod" needs the network, so .ci/outside must have such a line, and runs it.
package guide
