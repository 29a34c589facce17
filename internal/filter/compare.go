package filter

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/go-json-experiment/json/jsontext"
)

var errNumberAndString = errors.New("compares a number with a string that holds one")

// checkNumberComparisons makes it an error to compare "12.30" with 12.3, or 7 with "7", at any
// depth. Decimals and Protobuf's 64-bit integers are strings in JSON. In plain CEL they equal no
// number, so the filter value.id == 7 would quietly exclude every record.
func checkNumberComparisons(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok || !slices.Contains([]string{operators.Equals, operators.NotEquals, operators.In}, call.Function()) {
		return step, nil
	}
	c := &comparison{call: call, left: call.Args()[0], right: call.Args()[1]}
	for _, operand := range call.Args() {
		if constant, ok := operand.(interpreter.InterpretableConst); ok && !mayHoldNumber(constant.Value()) {
			return step, nil
		}
	}
	if constant, ok := c.right.(interpreter.InterpretableConst); ok {
		c.isConstant = true
		c.listsBothKinds = hasItem(constant.Value(), isNumber) && hasItem(constant.Value(), isNumberString)
	}
	return c, nil
}

// comparison takes the place of a call of ==, != or in.
type comparison struct {
	call        interpreter.InterpretableCall
	left, right interpreter.InterpretableV2
	// These describe the right operand.
	isConstant, listsBothKinds bool
}

func (c *comparison) ID() int64 { return c.call.ID() }

func (c *comparison) Eval(variables interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(variables, c.Exec)
}

func (c *comparison) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	left := c.left.Exec(frame)
	if types.IsError(left) {
		return left
	}
	right := c.right.Exec(frame)
	if types.IsError(right) {
		return right
	}
	var result ref.Val
	if c.call.Function() == operators.In {
		result = c.contains(right, left)
	} else {
		result = equal(left, right)
	}
	// A constant is free, as a constant list is in plain CEL: the expression's size limits it.
	if costs := frame.CostTracker(); costs != nil && !c.isConstant {
		costs.EvalBinary(frame, c.ID(), c.call, left, right, result)
	}
	if same, ok := result.(types.Bool); ok && c.call.Function() == operators.NotEquals {
		return !same
	}
	return types.LabelErrNode(c.ID(), result)
}

func (c *comparison) contains(container, wanted ref.Val) ref.Val {
	switch container := container.(type) {
	case traits.Mapper:
		value, found := container.Find(wanted)
		if types.IsError(value) {
			return value
		}
		return types.Bool(found)
	case traits.Lister:
		if container.Contains(wanted) == types.True {
			return types.True
		}
		isMixed := func(item ref.Val) bool { return types.IsError(equal(wanted, item)) }
		// A list with both kinds shows that its author expects both, as in [7, "7"].
		if c.listsBothKinds && types.IsPrimitiveType(wanted) {
			isMixed = func(item ref.Val) bool { return isSameNumber(wanted, item) }
		}
		if hasItem(container, isMixed) {
			return types.WrapErr(errNumberAndString)
		}
		return types.False
	}
	return types.MaybeNoSuchOverloadErr(container)
}

// equal is CEL's equality, but gives an error where a number against a string is all that differs.
func equal(a, b ref.Val) ref.Val {
	switch a := a.(type) {
	case *types.Optional:
		if b, ok := b.(*types.Optional); ok && a.HasValue() && b.HasValue() {
			return equal(a.GetValue(), b.GetValue())
		}
	case traits.Lister:
		if b, ok := b.(traits.Lister); ok && a.Size() == b.Size() {
			others := b.Iterator()
			return all(a, func(item ref.Val) ref.Val { return equal(item, others.Next()) })
		}
	case traits.Mapper:
		if b, ok := b.(traits.Mapper); ok && a.Size() == b.Size() {
			return all(a, func(key ref.Val) ref.Val { return equalAt(key, a, b) })
		}
	}
	if isNumber(a) && isNumberString(b) || isNumber(b) && isNumberString(a) {
		return types.WrapErr(errNumberAndString)
	}
	return types.Equal(a, b)
}

func equalAt(key ref.Val, a, b traits.Mapper) ref.Val {
	other, found := b.Find(key)
	switch {
	case types.IsError(other):
		return other
	case !found:
		return types.False
	}
	return equal(a.Get(key), other)
}

// all joins the tests of a list's items, or a map's keys, as && does: false beats an error.
func all(items traits.Iterable, test func(ref.Val) ref.Val) ref.Val {
	var result ref.Val = types.True
	for each := items.Iterator(); result != types.False && each.HasNext() == types.True; {
		if outcome := test(each.Next()); outcome != types.True {
			result = outcome
		}
	}
	return result
}

// hasItem tells whether v is a list with an item, or a map with a key, that passes the test.
func hasItem(v ref.Val, test func(ref.Val) bool) bool {
	items, ok := v.(traits.Iterable)
	return ok && all(items, func(item ref.Val) ref.Val { return types.Bool(!test(item)) }) == types.False
}

// mayHoldNumber is false for constants such as "paid" and ["a", "b"], which CEL compares faster.
func mayHoldNumber(v ref.Val) bool {
	return isNumber(v) || isNumberString(v) || v.Type() == types.MapType || hasItem(v, mayHoldNumber)
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.UintType || v.Type() == types.DoubleType
}

func isNumberString(v ref.Val) bool {
	text, ok := v.(types.String)
	return ok && jsontext.Value(text).Kind() == '0' && jsontext.Value(text).IsValid()
}

// isSameNumber tells whether one of the two is a number, and the other a string that holds it.
func isSameNumber(a, b ref.Val) bool {
	if isNumber(b) {
		a, b = b, a
	}
	text, ok := b.(types.String)
	return ok && isNumber(a) && isNumberString(b) && a.Equal(parseNumber(string(text))) == types.True
}
