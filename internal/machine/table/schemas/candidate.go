package schemas

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/registry"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// Candidate is a schema beside the versions that it would follow. It is placed under the
// registry's lock, and compiled and judged without.
type Candidate struct {
	submission registry.Submission
	// draft is the version that it would be.
	draft    version
	compiled registry.Compiled

	config api.SchemaConfig
	mode   registry.Mode
	live   versions
	// gone has the deleted versions, as they were when it was placed.
	gone []registry.Version
	// goneDigests has theirs.
	goneDigests []string
}

// Place looks up a schema's subject and references. Its source must be tidy, and its references checked.
func (r *Registry) Place(name string, submission registry.Submission) (*Candidate, error) {
	s := r.subject(name)
	c := &Candidate{submission: submission, config: r.config(s), mode: r.modeOf(s), live: s.live, gone: s.deleted.describe()}
	for _, v := range s.deleted {
		c.goneDigests = append(c.goneDigests, v.digest)
	}
	c.draft.Subject, c.draft.Type, c.draft.Schema = strings.Clone(name), api.SchemaType(strings.Clone(string(submission.Type))), strings.Clone(submission.Schema)
	for _, ref := range submission.References {
		used, err := r.subject(ref.Subject).version(ref.Version, false)
		if err == nil && used.Type != submission.Type {
			err = fmt.Errorf("it is to a schema of type %s, and not %.64s", used.Type, submission.Type)
		}
		if err != nil {
			return nil, registry.BadSchema.For(api.ErrInvalid.Withf("the reference %.256q: %v", ref.Name, err))
		}
		c.draft.uses = append(c.draft.uses, used)
		c.draft.References = append(c.draft.References, api.SchemaReference{Name: strings.Clone(ref.Name), Subject: used.Subject, Version: used.number()})
	}
	return c, nil
}

// Footprint is the memory that Compile takes.
func (c *Candidate) Footprint() int { return c.draft.footprint() }

// FootprintOf is the memory that a comparison with a version takes.
func (c *Candidate) FootprintOf(number int) int {
	if v := c.live.find(number); v != nil {
		return v.footprint()
	}
	return 0
}

// Compile comes before the methods below.
func (c *Candidate) Compile() (err error) {
	c.compiled, err = c.draft.compile()
	if err != nil {
		return registry.BadSchema.For(err)
	}
	identity := []string{c.compiled.Normalized()}
	for _, ref := range c.draft.References {
		identity = append(identity, fmt.Sprintf("\x00%q %q %d", ref.Name, ref.Subject, ref.Version))
	}
	slices.Sort(identity[1:])
	if c.draft.Type != api.SchemaJSON { // whose digests are those of format 1
		identity = append(identity, "\x00"+string(c.draft.Type))
	}
	digest := sha256.Sum256([]byte(strings.Join(identity, "")))
	c.draft.digest = string(digest[:])
	if (c.submission.Normalize || c.config.Normalize) && len(c.compiled.Normalized()) <= schema.MaxBytes {
		c.draft.Schema = c.compiled.Normalized()
		c.compiled, err = c.draft.compile() // so that nothing is stored that would fail later
	}
	return registry.BadSchema.For(err)
}

// Registered returns the subject's version that is the same schema.
func (c *Candidate) Registered(deleted bool) (registry.Version, error) {
	for _, v := range slices.Backward(c.live) {
		if v.digest == c.draft.digest {
			return registry.Version{ID: v.ID, Subject: v.Subject, Version: v.number(), SchemaSource: v.SchemaSource}, nil
		}
	}
	if i := slices.Index(c.goneDigests, c.draft.digest); deleted && i >= 0 {
		return c.gone[i], nil
	}
	if len(c.live) == 0 && (!deleted || len(c.gone) == 0) {
		return registry.Version{}, noSubject(c.draft.Subject)
	}
	return registry.Version{}, registry.NoSchema.For(api.ErrNotFound.Withf("subject %q does not have this schema: register it", c.draft.Subject))
}

// Rivals numbers the versions that its subject's mode compares it with, the latest first.
func (c *Candidate) Rivals() []int {
	numbers := c.live.numbers()
	slices.Reverse(numbers)
	switch {
	case c.config.Compatibility == api.CompatibilityNone || c.mode == registry.Import:
		return nil
	case registry.IsTransitive(c.config.Compatibility):
		return numbers
	}
	return numbers[:min(len(numbers), 1)]
}

// Incompatibilities tells why it could not follow a version, which may be [api.Latest].
func (c *Candidate) Incompatibilities(number int) ([]string, error) {
	if number == api.Latest && len(c.live) == 0 {
		return nil, nil
	}
	v, err := (&subject{name: c.draft.Subject, live: c.live}).version(number, false)
	if err != nil {
		return nil, err
	}
	old, err := v.compile() // it is not kept, or every version would be, since each was once the latest
	if err != nil {
		return nil, err
	}
	return registry.Incompatibilities(c.config.Compatibility, old, c.compiled), nil
}

// Refusal words the incompatibilities with a version.
func (c *Candidate) Refusal(number int, reasons []string) error {
	return api.ErrIncompatibleSchema.Withf("the schema cannot follow version %d of subject %q under %s compatibility (%s): change the schema, or the subject's mode",
		number, c.draft.Subject, c.config.Compatibility, strings.Join(reasons, "; "))
}

// Registration returns what adds the candidate where it was placed.
func (c *Candidate) Registration() Registration {
	n := Registration{
		subject: c.draft.Subject, source: c.draft.SchemaSource, digest: c.draft.digest, follows: c.live.find(api.Latest).id(), compatibility: c.config.Compatibility,
		confluent: c.submission.Confluent, skips: c.submission.SkipsVersions, id: c.submission.ID, version: c.submission.Version,
	}
	for _, used := range c.draft.uses {
		n.usedIDs = append(n.usedIDs, used.ID)
	}
	return n
}

// id is 0 for no version.
func (v *version) id() int {
	if v == nil {
		return 0
	}
	return v.ID
}
