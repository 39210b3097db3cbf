package schemas

import (
	"crypto/sha256"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// Candidate is a schema beside the version that it would follow.
type Candidate struct {
	compiled *schema.Schema
	digest   string

	mode     api.Compatibility
	previous *version // nil for a subject's first
	same     *version // the subject's version with the same text, if any
}

// Place looks the Candidate up in its subject.
func (c *Candidate) Place(r *Registry, name string) {
	s := r.subject(name)
	c.mode, c.previous, c.same = r.config(s).Compatibility, s.latest(), nil
	for _, v := range s.versions {
		if v.digest == c.digest {
			c.same = v
		}
	}
}

// Incompatibilities tells why it could not follow.
func (c *Candidate) Incompatibilities() ([]string, error) {
	if c.previous == nil {
		return nil, nil
	}
	old, err := c.previous.compiled()
	if err != nil {
		return nil, err
	}
	return schema.Incompatibilities(c.mode, old, c.compiled), nil
}

// Judge returns them as an error.
func (c *Candidate) Judge() error {
	reasons, err := c.Incompatibilities()
	if len(reasons) == 0 {
		return err
	}
	return api.ErrIncompatibleSchema.Withf("the schema cannot follow version %d of subject %q under %s compatibility (%s): change the schema, or the subject's mode",
		c.previous.Version, c.previous.Subject, c.mode, strings.Join(reasons, "; "))
}

// id is 0 for no version.
func (v *version) id() int {
	if v == nil {
		return 0
	}
	return v.ID
}

// NewCandidate compiles a schema.
func NewCandidate(text string) (*Candidate, error) {
	compiled, err := schema.Compile(text)
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(compiled.Canonical()))
	return &Candidate{compiled: compiled, digest: string(digest[:])}, nil
}

// PlaceAfter is Place behind any version, which may be [api.Latest].
func (c *Candidate) PlaceAfter(r *Registry, name string, number int) (err error) {
	c.Place(r, name)
	if number != api.Latest {
		c.previous, err = r.subject(name).version(number)
	}
	return err
}

// Registered returns the subject's version with the same text, if it has one.
func (c *Candidate) Registered() (api.Schema, bool) {
	if c.same == nil {
		return api.Schema{}, false
	}
	return c.same.Schema, true
}

// Registration returns what adds the candidate where it was placed.
func (c *Candidate) Registration(name, text string) Registration {
	return Registration{strings.Clone(name), strings.Clone(text), c.digest, c.previous.id(), c.mode}
}
