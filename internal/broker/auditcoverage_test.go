package broker_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// routineOps are the work of publishers, consumers and the broker itself. Any other operation is an administrative change.
var routineOps = strings.Fields(`PublishOp PublishEachOp PipelineOp MergedOp AppendOp ProducerIDOp ReceiveOp TransactionOp WillOp
	SettleOp SettleByIDOp LeaveOp JoinGroupOp CommitOp KeepDeadLettersOp SetDeclaredOp
	ConnectSessionOp DisconnectSessionOp SubscribeSessionOp AdvanceSessionOp AttendShareOp EndShareOp
	AcceptOp TrimOutboxOp NoteSpansOp AlignOp AdoptOp`)

// auditedElsewhere has the functions that make such an operation for another to record, which it names.
// Those that name none run for the broker itself.
var auditedElsewhere = map[string]string{
	"queueHandle.plan":           "queueHandle.create",
	"queueHandle.step":           "queueHandle.Purge",
	"namespace.planTopic":        "topicHandle.create",
	"mover.send":                 "mover.run",
	"scheduleHandle.replace":     "schedulesGuard.Set",
	"accountsHandle.CreateUsers": "accountsHandle.setUsers",
	"accountsHandle.SetUsers":    "accountsHandle.setUsers",
	"Registry.DeleteVersion":     "Registry.delete",
	"Registry.DeleteSubject":     "Registry.delete",
	"Registry.SetConfig":         "Registry.configure",
	"Registry.ResetConfig":       "Registry.configure",
	"Registry.SetMode":           "Registry.configure",
	"scheduleHandle.store":       "schedulesGuard.Set",
	"Broker.ChangePlacement":     "Guard.CreateNamespace", // and the cluster's handle; the rest is the cluster's own doing
	"FoundQueue.dropIn":          "",                      // with its connection or its last consumer
}

// Nothing changes but by an operation, so this holds for every door, and for calls that are yet to be written.
func TestWhateverMakesAnAdministrativeOperationRecordsIt(t *testing.T) {
	makes, audits := map[string]string{}, map[string]bool{}
	for _, root := range []string{".", "../door", "../../server"} {
		ok(filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || filepath.Base(path) == "deadletter.go" {
				return err
			}
			for _, declaration := range must(parser.ParseFile(token.NewFileSet(), path, nil, 0)).Decls {
				if f, is := declaration.(*ast.FuncDecl); is {
					op, audited := inspectFunction(f)
					audits[functionName(f)] = audited
					if op != "" {
						makes[functionName(f)] = op
					}
				}
			}
			return nil
		}))
	}
	for function, op := range makes {
		if other, listed := auditedElsewhere[function]; !audits[function] && !audits[other] && (!listed || other != "") {
			t.Errorf("%s makes a %s, and nothing records it: propose it under a context from audit", function, op)
		}
	}
	for function := range auditedElsewhere {
		if makes[function] == "" {
			t.Errorf("%s makes no administrative operation: take it off the list", function)
		}
	}
}

// inspectFunction returns an administrative operation that a function makes, and whether it calls audit.
func inspectFunction(f *ast.FuncDecl) (op string, audits bool) {
	for node := range ast.Preorder(f) {
		switch node := node.(type) {
		case *ast.CompositeLit:
			if kind, is := node.Type.(*ast.SelectorExpr); is && strings.HasSuffix(kind.Sel.Name, "Op") && !slices.Contains(routineOps, kind.Sel.Name) {
				op = kind.Sel.Name
			}
		case *ast.CallExpr:
			if method, is := node.Fun.(*ast.SelectorExpr); is && (method.Sel.Name == "audit" || method.Sel.Name == "auditSettings") {
				audits = true
			}
		}
	}
	return op, audits
}

func functionName(f *ast.FuncDecl) string {
	if f.Recv != nil {
		for node := range ast.Preorder(f.Recv.List[0].Type) {
			if receiver, is := node.(*ast.Ident); is {
				return receiver.Name + "." + f.Name.Name
			}
		}
	}
	return f.Name.Name
}
