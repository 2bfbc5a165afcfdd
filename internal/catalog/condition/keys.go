package condition

import (
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// Keys are those that a condition names: of args itself, and of anything else.
type Keys struct{ Top, Nested []string }

// Reads is what a condition depends on, beyond who asks.
type Reads struct {
	Time bool
	// AnyArgument is set if it uses args other than by one of Keys.Top.
	AnyArgument bool
}

func readsOf(checked *cel.Ast, keys Keys) Reads {
	uses := map[string]int{}
	ast.PreOrderVisit(
		checked.NativeRep().Expr(),
		ast.NewExprVisitor(func(e ast.Expr) { uses[strings.TrimPrefix(e.AsIdent(), ".")]++ }),
	)
	return Reads{Time: uses["now"] > 0, AnyArgument: uses["args"] > len(keys.Top)}
}

func keysIn(checked *cel.Ast) (keys Keys) {
	note := func(holder ast.Expr, key string) {
		if holder.AsIdent() == "args" {
			keys.Top = append(keys.Top, key)
		} else if holder.AsIdent() != "subject.groups" {
			keys.Nested = append(keys.Nested, key)
		}
	}
	noteLiteral := func(holder, key ast.Expr) {
		if text, ok := key.AsLiteral().(types.String); ok {
			note(holder, string(text))
		}
	}
	var isShadowed bool
	ast.PreOrderVisit(checked.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch call := e.AsCall(); {
		case e.Kind() == ast.ComprehensionKind && e.AsComprehension().IterVar() == "args":
			isShadowed = true
		case e.Kind() == ast.SelectKind:
			note(e.AsSelect().Operand(), e.AsSelect().FieldName())
		case call.FunctionName() == operators.Index:
			noteLiteral(call.Args()[0], call.Args()[1])
		case call.FunctionName() == operators.In:
			noteLiteral(call.Args()[1], call.Args()[0])
		}
	}))
	if isShadowed { // A loop calls its variable args, so any of them may be of that.
		keys.Nested = append(keys.Nested, keys.Top...)
	}
	return keys
}
