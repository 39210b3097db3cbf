// Package frozen has no code but the tests of what a release promises: see docs/releases.md.
//
// testdata/names lists the names that users of the last release type. One may go only if
// testdata/breaks.txt ties it to an entry of CHANGELOG.md, which gives the gain and the
// upgrade step. testdata/format1 and its like are samples of what each release has
// stored, which always open whole, and are never written again.
package frozen
