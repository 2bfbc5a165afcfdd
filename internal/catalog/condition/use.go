package condition

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// A Use is what a condition does with one value among the arguments.
type Use struct {
	// Members are those that it reads or looks for by name.
	Members map[string]*Use
	// Whole says that it uses the value in another way too, such as in a loop, so it may read anything within.
	Whole bool
}

func (u *Use) member(key string) *Use {
	if u.Members == nil {
		u.Members = map[string]*Use{}
	}
	if u.Members[key] == nil {
		u.Members[key] = new(Use)
	}
	return u.Members[key]
}

// useOfArgs follows each mention of args outwards, for as long as a key is named.
func useOfArgs(checked *cel.Ast) *Use {
	args := new(Use)
	isArgs := func(e ast.NavigableExpr) bool { return strings.TrimPrefix(e.AsIdent(), ".") == "args" }
	for _, e := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), isArgs) {
		args.follow(e)
	}
	return args
}

// follow notes what becomes of an expression whose value is that of u.
func (u *Use) follow(e ast.NavigableExpr) {
	parent, hasParent := e.Parent()
	if !hasParent {
		return
	}
	call := parent.AsCall()
	switch {
	case parent.Kind() == ast.SelectKind:
		member := u.member(parent.AsSelect().FieldName())
		if !parent.AsSelect().IsTestOnly() {
			member.follow(parent)
		}
	case call.FunctionName() == operators.Index && isText(call.Args()[1]):
		u.member(textOf(call.Args()[1])).follow(parent)
	case call.FunctionName() == operators.In && isText(call.Args()[0]):
		u.member(textOf(call.Args()[0]))
	case call.FunctionName() == overloads.Size:
	default:
		u.Whole = true
	}
}

func isText(e ast.Expr) bool {
	_, ok := e.AsLiteral().(types.String)
	return ok
}

func textOf(e ast.Expr) string {
	text, _ := e.AsLiteral().(types.String)
	return string(text)
}
