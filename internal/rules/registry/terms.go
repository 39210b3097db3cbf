package registry

import (
	"strings"

	"github.com/fanlog/fanlog/api"
)

// Version is all that is known of one.
type Version struct {
	ID      int
	Subject string
	Version int
	api.SchemaSource
	// Deleted marks one that is only found by its id, or by those who ask for deleted ones.
	Deleted bool
}

// Plain returns what package api shows of it.
func (v Version) Plain() api.Schema {
	return api.Schema{ID: v.ID, Subject: v.Subject, Version: v.Version, Schema: v.Schema}
}

// Submission is a schema that is to be registered, looked up or checked.
type Submission struct {
	api.SchemaSource
	// Confluent follows that registry's ways: a schema has one id in all subjects.
	Confluent bool
	// Normalize stores the schema's normal form, in place of its text.
	Normalize bool
	// ID and Version are given in the mode [Import].
	ID, Version int
	// SkipsVersions allows, in any mode, a Version that is later than the next.
	SkipsVersions bool
}

// Deletion is a way to delete.
type Deletion uint8

// The deletions.
const (
	// Outright leaves nothing.
	Outright Deletion = iota
	// Soft marks versions as deleted.
	Soft
	// Permanent is Outright for what has been marked.
	Permanent
)

// Mode says which changes a subject, or a whole registry, takes.
type Mode string

// The modes.
const (
	ReadWrite Mode = "READWRITE"
	ReadOnly  Mode = "READONLY"
	// ReadOnlyOverride, as the registry's, holds for the subjects with modes of their own too.
	ReadOnlyOverride Mode = "READONLY_OVERRIDE"
	// Import takes schemas with the ids and versions that they had elsewhere, and checks no compatibility.
	Import Mode = "IMPORT"
)

// Settings are those in force for a subject.
type Settings struct {
	api.SchemaConfig
	Mode Mode
	// These report which of the two are the subject's own.
	OwnConfig, OwnMode bool
}

// Code is one of Confluent's. Its first three digits are a status of HTTP.
type Code int

// The codes.
const (
	NoSubject             Code = 40401
	NoVersion             Code = 40402
	NoSchema              Code = 40403
	SubjectSoftDeleted    Code = 40404
	SubjectNotSoftDeleted Code = 40405
	VersionSoftDeleted    Code = 40406
	VersionNotSoftDeleted Code = 40407
	NoSubjectConfig       Code = 40408
	NoSubjectMode         Code = 40409
	BadSchema             Code = 42201
	BadVersion            Code = 42202
	BadCompatibility      Code = 42203
	BadMode               Code = 42204
	NotPermitted          Code = 42205
	Referenced            Code = 42206
	BadSubject            Code = 42208
)

// Refusal is an error that has a [Code] too.
type Refusal struct {
	error
	Code Code
}

func (r Refusal) Unwrap() error { return r.error }

// For gives an error the code, unless it is nil.
func (c Code) For(err error) error {
	if err == nil {
		return nil
	}
	return Refusal{err, c}
}

// TopicOf reads a subject's name as Confluent's serializers make it: "orders-value" is for the
// values of "orders", and "orders-key" for its keys.
func TopicOf(subject string) (topic string, ofKeys bool) {
	for suffix, ofKeys := range map[string]bool{"-value": false, "-key": true} {
		if topic, ok := strings.CutSuffix(subject, suffix); ok && topic != "" {
			return topic, ofKeys
		}
	}
	return subject, false
}
