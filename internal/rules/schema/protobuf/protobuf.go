// Package protobuf compiles .proto files, reads values with them, and judges whether one can
// read what another has written. It opens no file: an import reaches only the schema's
// references and Protobuf's own types.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"text/scanner"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/fanlog/fanlog/api"
	"github.com/fanlog/fanlog/internal/rules/schema"
)

// Schema is a compiled file. It is safe for concurrent use.
type Schema struct {
	file       linker.File
	normalized string
}

// fileName is that of the schema itself, as Confluent's registry has it.
const fileName = "default"

var errNoImport = errors.New("an import is not among the schema's references: register it, and refer to it by the name that is imported")

// Compile fails with [api.ErrInvalid], or [api.ErrTooLarge] past a limit.
func Compile(text string, dependencies []schema.Dependency) (*Schema, error) {
	if err := checkShape(text); err != nil {
		return nil, err
	}
	sources := map[string]string{}
	for _, d := range dependencies {
		sources[d.Name] = d.Text
	}
	sources[fileName] = text
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(func(name string) (protocompile.SearchResult, error) {
		// Some serializers register Protobuf's own files. Those that are built in agree with each other.
		source, ok := sources[name]
		if !ok || strings.HasPrefix(name, "google/protobuf/") {
			return protocompile.SearchResult{}, fmt.Errorf("%w (%.256s)", errNoImport, name)
		}
		return protocompile.SearchResult{Source: strings.NewReader(source)}, nil
	}))}
	files, err := compiler.Compile(context.Background(), fileName)
	if err != nil {
		return nil, api.ErrInvalid.Withf("the schema is not valid as PROTOBUF: %.512q", strings.TrimPrefix(err.Error(), fileName+":"))
	}
	return &Schema{files[0], printFile(protodesc.ToFileDescriptorProto(files[0]))}, nil
}

const (
	maxTokens = 100_000
	// maxName bounds a name, which is repeated in the full name of all that is within it.
	maxName = 256
)

// checkShape refuses a file that would cost far more than its size suggests. It leaves the syntax to the compiler.
func checkShape(text string) error {
	if err := schema.CheckSize(text); err != nil {
		return err
	}
	if strings.TrimSpace(text) == "" {
		return api.ErrInvalid.Withf("the schema is empty: give the text of a .proto file")
	}
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode, s.Error = scanner.GoTokens&^scanner.ScanRawStrings, func(*scanner.Scanner, string) {}
	depth, tokens := 0, 0
	for token := s.Scan(); token != scanner.EOF; token = s.Scan() {
		tokens++
		switch token {
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth--
		}
		if depth > schema.MaxDepth || tokens > maxTokens || (token == scanner.Ident && len(s.TokenText()) > maxName) {
			return api.ErrTooLarge.Withf("at line %d the schema is past the limit of %d levels, %d tokens or %d bytes in a name: split it", s.Line, schema.MaxDepth, maxTokens, maxName)
		}
	}
	return nil
}

// Normalized returns the file without comments, in one layout and with full names.
func (s *Schema) Normalized() string { return s.normalized }

// Serialized returns the file's descriptor in base64.
func (s *Schema) Serialized() (string, error) {
	data, err := proto.Marshal(protodesc.ToFileDescriptorProto(s.file))
	return base64.StdEncoding.EncodeToString(data), err
}

// AsText returns a file's text, given either that or what [Schema.Serialized] returns, which is
// what the serializers for Python, Go and .NET register. Custom options are lost from the latter.
func AsText(given string) string {
	data, err := base64.StdEncoding.DecodeString(given)
	var file descriptorpb.FileDescriptorProto
	if err != nil || len(data) == 0 || len(given) > schema.MaxBytes || (proto.UnmarshalOptions{RecursionLimit: schema.MaxDepth}).Unmarshal(data, &file) != nil {
		return given
	}
	return printFile(&file)
}
