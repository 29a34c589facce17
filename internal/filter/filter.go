// Package filter evaluates CEL expressions on records, for --filter, routes and --where.
// It does no I/O.
package filter

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// maxTextBytes limits an expression, which may travel in a command.
const maxTextBytes = 16 << 10

// environment is built at first use, so that a sidecar without expressions does not pay for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("topic", cel.StringType),
		cel.Variable("partition", cel.IntType),
		cel.Variable("offset", cel.IntType),
		cel.Variable("timestamp", cel.TimestampType),
		cel.Variable("key", cel.StringType),
		cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)),
		cel.Variable("tombstone", cel.BoolType),
		cel.Variable("value", cel.DynType),
		cel.OptionalTypes(),
		ext.Strings(),
		cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		// This lets an error show the part of the expression that failed.
		cel.EnableMacroCallTracking(),
	)
})

// Expression is a checked expression. It is safe for concurrent use.
type Expression struct {
	text    string
	checked *cel.Ast
	// limited counts its cost as it runs, which makes it several times slower. unlimited is
	// nil unless no small record can take the expression past the limit.
	limited, unlimited cel.Program
	usesKey, usesValue bool
}

// Compile checks an expression. The error says what is wrong and how to mend it.
func Compile(text string) (*Expression, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return nil, errors.New(`the expression is empty; write a condition, such as headers[?"type"].orValue("") == "refund"`)
	case len(text) > maxTextBytes:
		return nil, fmt.Errorf("the expression has %d bytes, and the limit is %d", len(text), maxTextBytes)
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		return nil, explainIssue(text, issues.Errors()[0])
	}
	if result := checked.OutputType(); result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, fmt.Errorf("the expression gives %s, not true or false; compare it with something, as in key == \"a\"", result)
	}
	e := &Expression{text: text, checked: checked}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		name := strings.TrimPrefix(reference.Name, ".")
		e.usesKey = e.usesKey || name == "key"
		e.usesValue = e.usesValue || name == "value"
	}
	if err := e.plan(env); err != nil {
		return nil, fmt.Errorf("the expression cannot run: %w", err)
	}
	return e, nil
}

// plan builds the programs.
func (e *Expression) plan(env *cel.Env) error {
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(checkNumberComparisons), cel.CustomDecoratorV2(checkMapLiterals)}
	estimate, err := env.EstimateCost(e.checked, smallRecordSizes{})
	if err != nil {
		return err
	}
	if estimate.Max <= maxCost {
		if e.unlimited, err = env.Program(e.checked, options...); err != nil {
			return err
		}
	}
	e.limited, err = env.Program(e.checked, append(options, cel.CostLimit(maxCost), cel.CostTracking(listSearches{}))...)
	return err
}

// Matches evaluates the expression. An error is neither a yes nor a no. Its text quotes
// nothing of the record, and is the same for all records that fail in the same way.
func (e *Expression) Matches(in *Input) (bool, error) {
	program := e.limited
	if e.unlimited != nil && e.bytesInReach(in) <= smallRecordBytes {
		program = e.unlimited
	}
	result, _, err := program.Eval((*variables)(in))
	if err != nil {
		return false, e.explainFailure(err, in)
	}
	matches, ok := result.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the expression gives %s, not true or false; compare it with something", result.Type().TypeName())
	}
	return bool(matches), nil
}

// UsesValue tells whether the expression may read the value.
func (e *Expression) UsesValue() bool { return e.usesValue }

// UsesKey tells whether the expression may read the key.
func (e *Expression) UsesKey() bool { return e.usesKey }

// String returns the expression as it was written.
func (e *Expression) String() string { return e.text }
