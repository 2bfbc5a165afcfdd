// Package condition compiles and evaluates the CEL expression in a "when".
package condition

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
)

const (
	maxLength = 4096
	maxDepth  = 32
	// maxCost is in CEL's units. Testing each of 1,000 groups costs about 7,000.
	maxCost = 100_000
)

// Variables lists what a condition can read, for hints.
const Variables = "subject.id, subject.kind, subject.email, subject.groups, client.id, server.name and now"

// Each field is declared as a variable, so that a misspelt one fails on save.
var variables = []cel.EnvOption{
	cel.Variable("subject.id", cel.StringType),
	cel.Variable("subject.kind", cel.StringType),
	cel.Variable("subject.email", cel.StringType),
	cel.Variable("subject.groups", cel.ListType(cel.StringType)),
	cel.Variable("client.id", cel.StringType),
	cel.Variable("server.name", cel.StringType),
}

var (
	environment     = sync.OnceValues(func() (*cel.Env, error) { return newEnvironment(variables...) })
	callEnvironment = sync.OnceValues(func() (*cel.Env, error) {
		return newEnvironment(
			append(slices.Clone(variables), cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)))...)
	})
)

func newEnvironment(variables ...cel.EnvOption) (*cel.Env, error) {
	return cel.NewEnv(append(variables,
		cel.Variable("now", cel.TimestampType),
		ext.Strings(),
		declareWeighed,
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateDurationLiterals()),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ParserRecursionLimit(maxDepth),
	)...)
}

// Condition is a compiled boolean expression.
type Condition struct {
	program cel.Program
	Keys    Keys
	Reads   Reads
	// Args is what it does with the arguments.
	Args *Use
}

// Compile checks an expression and prepares it.
func Compile(source string) (*Condition, error) { return compile(environment, source) }

// CompileOnCall is Compile for a condition that may read a tool's arguments.
func CompileOnCall(source string) (*Condition, error) { return compile(callEnvironment, source) }

func compile(environment func() (*cel.Env, error), source string) (*Condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Parse(source)
	if issues.Err() == nil {
		if err := checkGrowth(ast); err != nil {
			return nil, err
		}
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		first := issues.Errors()[0]
		message, _, _ := strings.Cut(first.Message, " expecting {")
		message = strings.TrimSuffix(message, " (in container '')")
		return nil, fmt.Errorf("%s, at column %d", message, first.Location.Column()+1)
	}
	if !ast.OutputType().IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("it gives a %s, not true or false", ast.OutputType())
	}
	program, err := plan(env, source)
	if err != nil {
		return nil, err
	}
	keys := keysIn(ast)
	return &Condition{program: program, Keys: keys, Reads: readsOf(ast, keys), Args: useOfArgs(ast)}, nil
}

// plan parses a good expression again, since faults and keys are found in it as it was written.
func plan(env *cel.Env, source string) (cel.Program, error) {
	ast, issues := env.Parse(source)
	if issues.Err() == nil {
		weighOperands(ast)
		ast, issues = env.Check(ast)
	}
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(ast, cel.CostLimit(maxCost), chargeWeighed, cel.EvalOptions(cel.OptOptimize))
}

// Holds evaluates the condition. It fails when the answer depends on a fact that
// is not known, or costs too much.
func (c *Condition) Holds(facts *Facts) (bool, error) { return c.evaluate((*activation)(facts)) }

func (c *Condition) evaluate(variables interpreter.Activation) (bool, error) {
	value, _, err := c.program.Eval(variables)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, errors.New("the condition gave neither true nor false")
	}
	return bool(result), nil
}

// Facts are the values of the variables.
type Facts struct {
	SubjectID   string
	SubjectKind string
	// Email is empty when the subject has none that counts.
	Email         string
	Groups        []string
	GroupsUnknown bool
	ClientID      string
	ServerName    string
	Now           time.Time
	// Args are nil outside a call.
	Args Arguments
}

// Arguments are a JSON object, with each number as an int64 or a float64.
type Arguments = map[string]any

type activation Facts

// ResolveName leaves out a fact that is not known. An empty value in its place
// would let a subject slip past a deny rule.
func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "subject.id":
		return a.SubjectID, true
	case "subject.kind":
		return a.SubjectKind, true
	case "subject.email":
		return a.Email, a.Email != ""
	case "subject.groups":
		return a.Groups, !a.GroupsUnknown
	case "client.id":
		return a.ClientID, true
	case "server.name":
		return a.ServerName, true
	case "args":
		return a.Args, a.Args != nil
	case "now":
		return a.Now, !a.Now.IsZero()
	}
	return nil, false
}

func (*activation) Parent() interpreter.Activation { return nil }
