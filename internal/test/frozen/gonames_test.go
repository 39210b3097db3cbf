package frozen

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

// goNames lists what the public packages export, without the names of parameters.
func goNames(*testing.T) (lines []string) {
	for _, path := range slices.Concat(must(filepath.Glob(root+"/*.go")), must(filepath.Glob(root+"/*/*.go"))) {
		file := must(parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution))
		if strings.HasSuffix(path, "_test.go") || file.Name.Name == "main" || !ast.FileExports(file) {
			continue
		}
		ast.Inspect(file, forgetParameterNames)
		for _, declaration := range file.Decls {
			for _, line := range describeDeclaration(declaration) {
				lines = append(lines, file.Name.Name+"."+line)
			}
		}
	}
	return lines
}

func forgetParameterNames(node ast.Node) bool {
	if f, is := node.(*ast.FuncType); is {
		for _, list := range []*ast.FieldList{f.Params, f.Results} {
			if list == nil {
				continue
			}
			var bare []*ast.Field
			for _, field := range list.List {
				bare = append(bare, slices.Repeat([]*ast.Field{{Type: field.Type}}, max(1, len(field.Names)))...)
			}
			list.List = bare
		}
	}
	return true
}

func describeDeclaration(declaration ast.Decl) (lines []string) {
	switch d := declaration.(type) {
	case *ast.FuncDecl:
		if d.Recv == nil {
			return []string{d.Name.Name + typeParameters(d.Type.TypeParams) + " " + types.ExprString(d.Type)}
		}
		receiver := types.ExprString(d.Recv.List[0].Type)
		if name := strings.TrimPrefix(receiver, "*"); ast.IsExported(name) {
			return []string{fmt.Sprintf("%s.%s %s, a method of %s", name, d.Name, types.ExprString(d.Type), receiver)}
		}
	case *ast.GenDecl:
		for place, spec := range d.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				lines = append(lines, describeType(spec)...)
			case *ast.ValueSpec:
				lines = append(lines, describeValues(d.Tok, place, spec)...)
			}
		}
	}
	return lines
}

func typeParameters(list *ast.FieldList) string {
	if list == nil {
		return ""
	}
	return "[" + strings.TrimSuffix(strings.TrimPrefix(types.ExprString(&ast.FuncType{Params: list}), "func("), ")") + "]"
}

func describeType(spec *ast.TypeSpec) []string {
	head := spec.Name.Name + typeParameters(spec.TypeParams) + " type "
	var members *ast.FieldList
	switch t := spec.Type.(type) {
	case *ast.StructType:
		head, members = head+"struct", t.Fields
	case *ast.InterfaceType:
		head, members = head+"interface", t.Methods
	default:
		if spec.Assign.IsValid() {
			head += "= "
		}
		return []string{head + types.ExprString(t)}
	}
	lines := []string{head}
	for _, member := range members.List {
		if member.Names == nil {
			lines = append(lines, fmt.Sprintf("%s embeds %s", spec.Name, types.ExprString(member.Type)))
		}
		for _, name := range member.Names {
			lines = append(lines, fmt.Sprintf("%s.%s %s", spec.Name, name, types.ExprString(member.Type)))
		}
	}
	return lines
}

// describeValues gives the value of a constant, and the code of an error.
func describeValues(kind token.Token, place int, spec *ast.ValueSpec) (lines []string) {
	for i, name := range spec.Names {
		line := fmt.Sprint(name, " ", kind)
		if spec.Type != nil {
			line += " " + types.ExprString(spec.Type)
		}
		switch {
		case kind == token.CONST && i < len(spec.Values):
			line += " = " + types.ExprString(spec.Values[i])
		case kind == token.CONST:
			line += fmt.Sprint(" at iota ", place)
		case i < len(spec.Values):
			for node := range ast.Preorder(spec.Values[i]) {
				if field, is := node.(*ast.KeyValueExpr); is && types.ExprString(field.Key) == "Code" {
					line += " with code " + types.ExprString(field.Value)
				}
			}
		}
		lines = append(lines, line)
	}
	return lines
}
